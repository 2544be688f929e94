"""The batched matrix exponential. The files that it includes are listed in reading order."""

include "../blocks/basics.pxi"
include "../blocks/stochastic.pxi"
include "state.pxi"
include "grouping.pxi"
include "pipeline.pxi"
include "inspect.pxi"
include "plan.pxi"
include "taylor.pxi"
include "square.pxi"
include "entries.pxi"
include "generators.pxi"
include "drift.pxi"
include "cancellation.pxi"
include "crowding.pxi"
include "last_resort.pxi"
include "extended.pxi"


cdef class ExpmKernel(Kernel):
    """exp(t·A), and its derivative L(t·A, t·E) in given directions E.

    `roles` gives the Role of each operand, and the keywords are the fields of Settings. `gemm` is
    SciPy's capsule for the BLAS product, or None to use our own.
    """

    cdef Settings settings
    cdef Gemm gemm
    cdef int position[N_ROLES]  # of each Role among the operands, or −1

    def __init__(self, *batch, roles, gemm, **settings):
        super().__init__(*batch)
        self.settings = settings
        for role in range(<int>N_ROLES):
            self.position[role] = roles.index(role) if role in roles else -1
        self.gemm = gemm_in(gemm)

    def set_repeats(self, repeats):
        self.settings.repeats = repeats

    cdef object find(self, list storages, Role role):
        return storages[self.position[<int>role]] if self.position[<int>role] >= 0 else None

    cpdef work(self, list storages, Ranges ranges):
        a, t = self.find(storages, MATRIX), self.find(storages, TIME)
        e, derivative = self.find(storages, DIRECTION), self.find(storages, DERIVATIVE)
        exponential, report = self.find(storages, EXPONENTIAL), self.find(storages, REPORT)
        if self.operands[0].scalar == b"d":
            exponentiate_batch[double](self, a, t, e, exponential, derivative, report, ranges)
        else:
            exponentiate_batch[float](self, a, t, e, exponential, derivative, report, ranges)


cdef int exponentiate_batch(
    ExpmKernel kernel, const real[::1] a, object t, const real[::1] e,
    real[::1] exponential, real[::1] derivative, real[::1] report, Ranges ranges,
) except -1:
    cdef const Settings* settings = &kernel.settings
    cdef Py_ssize_t n = kernel.operands[0].n_rows, planes = kernel.operands[0].planes
    cdef const int* position = kernel.position
    cdef Workspace[real] space
    cdef Stats[real] stats[MAX_BLOCKS]
    cdef Layout layout = make_layout(settings.in_lanes, n, n, planes, width(&a[0]))
    cdef Py_ssize_t k, n_blocks = blocks_per_group(layout)
    _owner = reserve_slots(
        &space, layout, N_SLOTS + (MAX_POWERS if settings.shares_powers else 0),
        n_blocks * (1 + settings.max_directions), n_blocks * N_ROWS,
    )
    space.settings, space.gemm, space.stats = settings, kernel.gemm, &stats[0]
    space.shared_matrix = NULL
    space.max_blocks = n_blocks
    for k in range(<int>N_ROLES):
        space.operands[k] = &kernel.operands[position[k]] if position[k] >= 0 else NULL
    for k in range(n_blocks):
        set_unit_times(space.stats + k)

    # Times in double precision keep their range, whatever the type of A.
    cdef bint has_double_times = has(&space, TIME) and space.operands[<int>TIME].scalar == b"d"
    cdef const double[::1] double_t = t if has_double_times else None
    cdef const float[::1] float_t = None if has_double_times else t

    cdef Items window = no_items()
    with nogil:
        while take_items(ranges, &window, WINDOW):
            space.window_start = window.start
            locate_window(kernel, &space, MATRIX, a, &window)
            if has_double_times:
                locate_window(kernel, &space, TIME, double_t, &window)
            else:
                locate_window(kernel, &space, TIME, float_t, &window)
            locate_window(kernel, &space, DIRECTION, e, &window)
            locate_window(kernel, &space, EXPONENTIAL, exponential, &window)
            locate_window(kernel, &space, DERIVATIVE, derivative, &window)
            locate_window(kernel, &space, REPORT, report, &window)
            if settings.in_lanes:
                exponentiate_in_lanes(&space, window.count, ranges)
            else:
                exponentiate_in_rows(&space, n, planes, window.count, ranges)
    return 0


cdef inline void locate_window(
    ExpmKernel kernel, Workspace[real]* space, Role role, const other_real[::1] storage,
    const Items* window,
) noexcept nogil:
    if has(space, role):
        locate_items(
            kernel, kernel.position[<int>role], storage, window,
            <other_real**>&space.places[<int>role][0], window.count + width(space.slots),
        )
