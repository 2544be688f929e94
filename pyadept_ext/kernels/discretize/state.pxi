# One thread's matrices, and the small steps on whole blocks that the other files are made of.

cdef enum:
    N_SLOTS = 8
    N_ROWS = 4  # d, two spare ones, and a generator's closed lines
    MAX_TERMS = 16


# The numbers are explained in pyadept/core/doubling.py.
cdef struct Settings:
    bint in_lanes, has_input, has_noise
    int degree
    double coefficients[MAX_TERMS]  # 1/(k + 1)!
    double theta, path_length, weak_link_cost
    double conserve_above, generator_roundoffs, cancellation, least_size
    double margin, shift_growth, max_shift


cdef cppclass Workspace[T](Slots[T]):
    const Settings* settings
    Pack[T] step, doublings  # the short step h, and how often it is doubled to reach dt
    int most_doublings
    Mask[T] conserves_columns, conserves_rows  # the generators, by which lines sum to zero
    Mask[T] has_cancelled
    Pack[T] size  # of F, by a measure that does not depend on the units
    T* x  # h·A
    T* q  # h·Q
    T* g  # the transition matrix F is G + diag(d), with d in the first of `rows`
    T* f
    T* phi  # the integral of exp(s·A)
    T* noise
    T* product
    T* spare
    T* tape  # where the next block is recorded for the gradient, or NULL


cdef object reserve_workspace(
    Workspace[real]* space, const Matrices* a, const Settings* settings, Gemm gemm
):
    """Set up a workspace. Its memory lasts for as long as the returned owner is kept."""
    cdef Layout layout = make_layout(
        settings.in_lanes, a.n_rows, a.n_rows, a.planes, width(<real*>NULL)
    )
    owner = reserve_slots(space, layout, N_SLOTS, 1, N_ROWS)
    space.settings, space.gemm, space.tape = settings, gemm, <real*>NULL
    cdef real* slots[N_SLOTS]
    cdef int k
    for k in range(N_SLOTS):
        slots[k] = block_in(space, layout, k, 0)
    space.x, space.q, space.g, space.f = slots[0], slots[1], slots[2], slots[3]
    space.phi, space.noise, space.product, space.spare = slots[4], slots[5], slots[6], slots[7]
    return owner


cdef inline void record(Workspace[real]* space, Layout layout, const real* block) noexcept nogil:
    if space.tape != NULL:
        memcpy(space.tape, block, layout.size * sizeof(real))
        space.tape += layout.size


cdef inline const real* recall(Workspace[real]* space, Layout layout) noexcept nogil:
    """Take the block that was recorded last off the tape."""
    space.tape -= layout.size
    return space.tape


cdef inline void times(
    Workspace[real]* space, Layout layout, const real* a, const real* b, real* c, double beta
) noexcept nogil:
    """C = A·B + beta·C."""
    multiply(layout, space.gemm, a, b, c, beta, 1, 0)


cdef inline void add_multiple(
    Layout layout, double factor, const real* source, real* target
) noexcept nogil:
    cdef Py_ssize_t _
    for _ in range(layout.size // width(target)):
        store(target, multiply_add(splat(<real>factor), load(source), load(target)))
        source, target = source + width(target), target + width(target)


cdef inline void take_adjoint(
    Layout layout, const real* source, real* target, bint adds_source=False
) noexcept nogil:
    """target = sourceᴴ, or source + sourceᴴ."""
    cdef Py_ssize_t plane, i, j
    cdef Pack[real] entry
    for plane in range(layout.planes):
        if layout.in_lanes:
            for i in range(layout.n_rows):
                for j in range(layout.n_rows):
                    entry = load(source + entry_at(layout, j, i))
                    put_mirrored(source, target, entry_at(layout, i, j), entry, plane, adds_source)
        else:
            mirror_rows(layout, source, target, plane, adds_source)
        source, target = source + layout.plane_stride, target + layout.plane_stride


cdef inline void mirror_rows(
    Layout layout, const real* source, real* target, bint negates, bint adds_source
) noexcept nogil:
    """take_adjoint for one plane in rows, by transposing squares of it in registers."""
    cdef Pack[real] square[MAX_WIDTH]
    cdef Py_ssize_t i, j, at
    cdef int lane, w = width(target)
    for i in range(layout.n_packs):
        for j in range(layout.n_packs):
            for lane in range(w):
                square[lane] = splat(<real>0)
                if j * w + lane < layout.n_rows:
                    square[lane] = load(source + pack_at(layout, j * w + lane, i))
            transpose(&square[0])
            for lane in range(w):
                if i * w + lane < layout.n_rows:
                    at = pack_at(layout, i * w + lane, j)
                    put_mirrored(source, target, at, square[lane], negates, adds_source)


cdef inline void put_mirrored(
    const real* source, real* target, Py_ssize_t at, Pack[real] entries, bint negates,
    bint adds_source,
) noexcept nogil:
    if negates:
        entries = -entries
    store(target + at, load(source + at) + entries if adds_source else entries)


cdef void make_hermitian(Layout layout, real* block, real* spare) noexcept nogil:
    """Replace M with (M + Mᴴ)/2, whose two triangles agree to the last bit."""
    scale(layout.size, block, splat(<real>0.5), spare)
    take_adjoint(layout, spare, block, True)


cdef inline bint is_all_finite(Layout layout, const real* block) noexcept nogil:
    cdef Mask[real] finite = is_finite(load(block))
    cdef Py_ssize_t k
    for k in range(1, layout.size // width(block)):
        finite = finite & is_finite(load(block + k * width(block)))
    return not any_lane(~finite)
