# The exponential of one group of matrices, from input to result, while they stay in the cache.

from libc.math cimport exp, expf
from libcpp.complex cimport complex as Complex


cdef extern from "<complex>" namespace "std" nogil:
    Complex[double] complex_exp "std::exp"(Complex[double])


# What was decided for one matrix. Matrices with the same `block` shared the SIMD lanes.
cdef struct Report:
    double norm, degree, squarings_by_norm, squarings, is_diagonal, is_triangular, is_finite
    double is_balanced, block, rung_by_norm, squarings_by_powers, has_short_paths, is_generator
    double is_extended


cdef Report blank_report
REPORT_FIELDS = tuple(<object>blank_report)  # Cython turns a struct into a dict of its fields


cdef inline int exponentiate_group(
    Workspace[real]* space, Layout layout, int rung_index, Ranges ranges
) except -1 nogil:
    """Exponentiate the matrices that `load_group` has brought in, which share one scheme."""
    cdef const Rung* rung = &space.settings.rungs[rung_index]
    cdef Py_ssize_t block
    form_powers(space, rung.n_powers)
    space.has_generators = False
    for block in range(space.n_blocks):
        plan_squarings(space, layout, block, rung_index == last_rung(space.settings))
        scale_powers(space, layout, block, rung.n_powers)
    evaluate(space, layout, rung, ranges)
    square_repeatedly(space, layout, ranges)

    for block in range(space.n_blocks):
        space.stats[block].is_extended = no_lane(space.stats.norm)
        if space.n_directions or needs_care(space, space.stats + block):
            finish_results(space, block, ranges)
        if has(space, EXPONENTIAL):
            write_exponentials(space, layout, block, block_in(space, layout, X, block))
        if has(space, REPORT):
            report(space, block, rung)
    return 0


cdef inline void load_group(Workspace[real]* space, Layout layout) noexcept nogil:
    """Load and inspect a group. A matrix that is used at many times t keeps its powers."""
    cdef const real* matrix = NULL
    if space.settings.shares_powers:
        matrix = common_matrix(space)
    cdef bint is_loaded = (
        matrix != NULL and matrix == space.shared_matrix and space.n_blocks <= space.n_shared_blocks
    )
    space.shared_matrix, space.n_shared_blocks = matrix, space.n_blocks
    cdef Py_ssize_t block
    if has(space, TIME):
        for block in range(space.n_blocks):
            read_times(space, block)
    if not is_loaded:
        load_matrices(space, layout)
    for block in range(space.n_blocks):
        space.stats[block].true_norm = scaled_norm(space.stats + block, splat(<real>0))


cdef inline void load_matrices(Workspace[real]* space, Layout layout) noexcept nogil:
    cdef Py_ssize_t block
    cdef real* a
    space.n_powers = 1
    for block in range(space.n_blocks):
        read_matrices(space, layout, block, block_in(space, layout, powers_slot(space), block))
    for block in range(space.n_blocks):
        a = block_in(space, layout, powers_slot(space), block)
        if space.settings.conjugates:
            conjugate_block(layout, a)
        inspect(space, layout, block, a)
        if space.stats[block].depends_on_t:
            space.shared_matrix = NULL


cdef const real* common_matrix(Workspace[real]* space) noexcept nogil:
    """The matrix that every member of the group has, or NULL."""
    cdef real** places = space.places[<int>MATRIX]
    cdef Py_ssize_t k
    for k in range(space.n_blocks * matrices_per_block(space.layout, space.slots)):
        if places[space.members[k]] != places[space.members[0]]:
            return NULL
    return places[space.members[0]]


cdef void load_directions(Workspace[real]* space) noexcept nogil:
    cdef Py_ssize_t block, direction
    cdef real* e
    for direction in range(space.n_directions):
        for block in range(space.n_blocks):
            e = block_in(space, space.layout, X, block) + (1 + direction) * space.layout.size
            read_block(space, DIRECTION, block, direction, e)
            rebalance(space, block, e, 1)


cdef inline void rebalance(
    Workspace[real]* space, Py_ssize_t block, real* matrix, double sign
) noexcept nogil:
    """Apply A's balancing to another matrix M: D⁻¹·M·D for a sign of 1, and D·M·D⁻¹ for −1."""
    cdef Mask[real] chosen = space.stats[block].is_balanced
    cdef const real* d = row_of(space, space.layout, block, BALANCE)
    if any_lane(chosen):
        apply_balance(space.layout, matrix, d, sign, chosen, matrix)


cdef inline void plan_squarings(
    Workspace[real]* space, Layout layout, Py_ssize_t block, bint is_last_rung
) noexcept nogil:
    cdef Stats[real]* stats = space.stats + block
    stats.squarings = stats.squarings_by_powers = stats.squarings_by_norm = splat(<real>0)
    stats.conserves_rows = stats.conserves_columns = stats.is_crowded = no_lane(stats.norm)
    if not is_last_rung:
        return
    stats.squarings_by_norm = squarings_by_norm(space.settings, stats)
    if any_lane(stats.squarings_by_norm > <real>0):
        measure_powers(space, layout, block)
        stats.squarings = stats.squarings_by_powers = squarings_by_powers(space.settings, stats)
    if space.settings.plans_for_entries:
        add_squarings_for_entries(space, layout, block)
        add_squarings_for_diagonal(space, layout, block)
        space.has_generators |= find_generators(space, layout, block)


cdef inline bint needs_care(Workspace[real]* space, Stats[real]* stats) noexcept nogil:
    """Say whether `finish_results` may have anything to do to a block's exponentials."""
    return any_lane(
        stats.is_balanced | stats.is_triangular | stats.is_not_finite | ~has_finite_time(stats)
        | (stats.true_norm > <real>space.settings.growth_norm)
    )


cdef int finish_results(Workspace[real]* space, Py_ssize_t block, Ranges ranges) except -1 nogil:
    """Mend a block's special cases, and write out its derivatives."""
    cdef Stats[real]* stats = space.stats + block
    cdef real* result = block_in(space, space.layout, X, block)
    cdef real* derivative = result
    cdef Py_ssize_t direction
    cdef Mask[real] is_lost, is_undefined = stats.is_not_finite | ~has_finite_time(stats)
    if any_lane(stats.is_balanced | (stats.true_norm > <real>space.settings.growth_norm)):
        stats.is_extended = needs_extended_range(space, block)

    for direction in range(space.n_directions):
        derivative += space.layout.size
        is_lost = stats.is_extended | has_left_range(space, block, derivative)
        restore(space, block, direction, is_lost & ~is_undefined, derivative, ranges)
        if any_lane(is_undefined):
            overwrite(space.layout, derivative, is_undefined, NAN)
        write_block(space, DERIVATIVE, block, direction, derivative)

    if has(space, EXPONENTIAL):
        restore(space, block, -1, stats.is_extended, result, ranges)
        if any_lane(stats.is_triangular | is_undefined):
            write_special_cases(space, space.layout, block, result)
    return 0


cdef inline int restore(
    Workspace[real]* space, Py_ssize_t block, Py_ssize_t direction, Mask[real] is_lost,
    real* result, Ranges ranges,
) except -1 nogil:
    """Put a result in the caller's units, and compute it again where it has left the range."""
    rebalance(space, block, result, -1)
    if direction >= 0 and has(space, TIME):
        multiply_by_time(space, space.stats + block, result)
    if any_lane(is_lost):
        redo_in_extended_range(space, block, direction, is_lost, result, ranges)
    return 0


cdef void multiply_by_time(Workspace[real]* space, Stats[real]* stats, real* x) noexcept nogil:
    """Turn L(t·A, E) into L(t·A, t·E), for a t that may itself be out of range."""
    cdef Pack[real] exponent = stats.t_exponent
    cdef Py_ssize_t k
    scale_in_time(space, space.layout, x, stats.t_re, stats.t_im, x)
    for k in range(space.layout.size // width(x)):
        store(x + k * width(x), times_power_of_two(load(x + k * width(x)), exponent))


cdef void write_special_cases(
    Workspace[real]* space, Layout layout, Py_ssize_t block, real* result
) noexcept nogil:
    """Write exp(t·A[i, i]) on a triangular matrix's diagonal, and NaN for input not finite."""
    cdef Stats[real]* stats = space.stats + block
    cdef Mask[real] is_finished = stats.squarings <= <real>space.settings.stop_after
    cdef Mask[real] chosen = stats.is_triangular & is_finished
    cdef const real* saved_re = row_of(space, layout, block, DIAGONAL_RE)
    cdef const real* saved_im = row_of(space, layout, block, DIAGONAL_IM)
    cdef Complex[double] value
    cdef real re, im
    cdef double t_re = 1, t_im = 0
    cdef Py_ssize_t i, at
    cdef int lane
    cdef real* place
    cdef real* times[MAX_WIDTH]
    if has(space, TIME):
        find_matrices(space, TIME, block, 0, times)
    for lane in range(matrices_per_block(layout, result)):
        if not chosen[lane]:
            continue
        if has(space, TIME):
            t_re, t_im = time_part(space, times[lane], 0), time_part(space, times[lane], 1)
        for i in range(layout.n_rows):
            at, place = entry_at(layout, 0, i) + lane, result + entry_at(layout, i, i) + lane
            re = t_re * saved_re[at]
            if layout.planes == 1:
                place[0] = exp(re) if real is double else expf(re)
                continue
            im = t_re * saved_im[at]
            if t_im:
                re, im = re - t_im * saved_im[at], im + t_im * saved_re[at]
            value = complex_exp(Complex[double](re, im))
            place[0], place[layout.plane_stride] = value.real(), value.imag()

    cdef Mask[real] is_nan = (stats.is_not_finite & ~stats.is_diagonal) | ~has_finite_time(stats)
    if any_lane(is_nan):
        overwrite(layout, result, is_nan, NAN)


cdef void report(Workspace[real]* space, Py_ssize_t block, const Rung* rung) noexcept nogil:
    """Write a Report for each matrix of a block."""
    cdef Stats[real]* stats = space.stats + block
    cdef Pack[real] exponent = stats.exponent + stats.t_exponent
    cdef Report fields
    cdef real* reports[MAX_WIDTH]
    cdef int lane, k
    find_matrices(space, REPORT, block, 0, reports)
    for lane in range(matrices_per_block(space.layout, space.slots)):
        fields = Report(
            norm=times_power_of_two(stats.norm * stats.t_size, exponent)[lane],
            degree=rung.degree, rung_by_norm=rung_by_norm(space.settings, stats)[lane],
            squarings=stats.squarings[lane], squarings_by_norm=stats.squarings_by_norm[lane],
            squarings_by_powers=stats.squarings_by_powers[lane],
            is_diagonal=stats.is_diagonal[lane], is_triangular=stats.is_triangular[lane],
            is_finite=(~stats.is_not_finite & has_finite_time(stats))[lane],
            is_balanced=stats.is_balanced[lane], is_extended=stats.is_extended[lane],
            is_generator=is_generator(stats)[lane],
            has_short_paths=has_short_paths(stats),
            block=space.window_start + space.members[block * width(space.slots)],
        )
        for k in range(<int>(sizeof(Report) // sizeof(double))):
            reports[lane][k] = (<double*>&fields)[k]
