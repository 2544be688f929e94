# What one thread holds while it exponentiates: the tables, its workspace, and what it has
# found out about the matrices there. The blocks of a group all use the same Taylor scheme.

from libcpp.vector cimport vector


cpdef enum:
    WINDOW = MAX_ITEMS  # matrices sorted together: more give fuller groups, but leave the cache
    MAX_BLOCKS = 8  # in a group, however tiny: each needs its own Stats on the stack
    MAX_POWERS = 3  # X, X² and X³
    MAX_STEPS = 3  # of a Taylor scheme, each with one product
    MAX_TERMS = MAX_POWERS + MAX_STEPS - 1  # the matrices that a step combines: the powers, Y1, Y2
    MAX_STEP_SUMS = 3  # what it combines them into: a left factor, a right factor and an addend
    ROWS_COMPARED = 8  # as in pyadept/core/small_entries.py; a literal keeps them in registers


# The slots of the workspace.
cpdef enum:
    X = 0  # then the other terms
    LEFT = MAX_TERMS
    RIGHT
    N_SLOTS  # the powers get slots after these, if one matrix is used at many times t


# The arrays of one call. Those that it does not use are absent.
cpdef enum Role:
    MATRIX, TIME, DIRECTION, EXPONENTIAL, DERIVATIVE, REPORT, N_ROLES


# Each block also has a few single rows.
cdef enum Row:
    DIAGONAL_RE, DIAGONAL_IM  # of the input
    IDENTITY  # the d of G + diag(d)
    BALANCE  # log2 of the diagonal of D
    CLOSED_LINES  # of a generator
    SPARE_DIAGONAL, SPARE_SUMS, SPARE_COUNTS
    N_ROWS


# A linear combination of I and the terms, and the slot that it goes to.
cdef struct Sum:
    int slot
    double identity
    double weights[MAX_TERMS]


# Form the sums, and then target = left·right + beta·target. Those three are slots.
cdef struct Step:
    vector[Sum] sums
    int n_terms, left, right, target
    double beta


# A Taylor scheme and its threshold.
cdef struct Rung:
    int degree, n_powers
    double theta, linear
    vector[Step] steps


# From pyadept/core/small_entries.py, which says what each is.
cdef struct EntryRules:
    double budget, least_budget, largest_scaled_norm, largest_diagonal, weak_link
    vector[double] limits, short_limits
    Py_ssize_t all_paths_up_to, powers_first_above
    double conserve_above, generator_roundoffs, max_plain_squarings
    double promise, drift, drift_per_tie, drift_per_step, tie, decaying_squarings
    double crowded_above, crowd, dominance, even_crowd
    int crowded_halvings
    double crowded_steps[2]


cdef struct Settings:
    vector[Rung] rungs
    bint plans_for_entries
    EntryRules entries
    int max_saved_squarings, max_balancing_sweeps
    double balance_above, balance_below
    double growth_norm, hump_norm, cancellation
    int stop_after  # this many squarings at most, to look at an unfinished result
    bint in_lanes
    bint conjugates  # use the conjugate of each matrix
    bint shares_powers
    Py_ssize_t repeats  # how many items in a row have the same matrix
    Py_ssize_t max_directions


# What was measured and decided for each matrix of one block. Both A and t are kept as a part near 1
# times a power of two, so that no norm or power can overflow.
cdef cppclass Stats[T]:
    Pack[T] exponent, norm, largest  # A = 2**exponent · Â; the 1-norm and the largest part of Â
    Mask[T] has_upper, has_lower, is_triangular, is_diagonal, is_not_finite
    Mask[T] is_spread, is_balanced  # its entries lie too far apart for scaling; that was mended
    bint depends_on_t  # the fields above cannot be reused for another time

    # These are measured when they are first needed.
    bint has_power_norms, has_floor, has_cubic_floor, has_line_sums
    Pack[T] square_norm, cube_norm, shrinkage  # ‖Â²‖, ‖Â³‖ and ‖Â³‖ / ‖Â‖³
    Pack[T] floor, cubic_floor  # lower bounds on the entries of exp(X), over the largest of X
    bint allows_short_paths  # it is large, and has zeros but no weak link; never so in lanes
    Pack[T] sign  # that all entries off the diagonal share, or else 0
    ClosedLines[T] closed_lines
    Pack[T] equal_steps  # how many states of a generator are left at the rate of another

    # These belong to one time.
    Pack[T] t_re, t_im  # t = 2**t_exponent · (t_re + i·t_im)
    Pack[T] t_exponent, t_size  # |t| = 2**t_exponent · t_size
    Pack[T] true_norm  # ‖t·A‖. Near the ends of the range it only shows that it is huge or tiny
    Pack[T] squarings_by_norm, squarings_by_powers, squarings
    Mask[T] conserves_rows, conserves_columns, is_crowded
    Pack[T] peak  # the largest entry that a squaring has met, if that can matter
    Mask[T] is_extended  # it was computed again in the extended range


cdef cppclass Workspace[T](Slots[T]):
    const Settings* settings
    const Matrices* operands[N_ROLES]  # NULL for those that are absent
    Stats[T]* stats
    T* places[N_ROLES][WINDOW + MAX_WIDTH]  # the window's matrices, in the caller's arrays
    Py_ssize_t window_start, max_blocks

    # The current group.
    const short* members  # the place in the window of each matrix, or in rows of each direction
    const T* upcoming[N_ROLES]  # where to prefetch from in each of the caller's arrays
    int n_powers  # of Â that have been formed
    bint may_have_hump  # some norm is so large that the squarings may cancel
    bint has_generators
    const T* shared_matrix  # the one matrix that fills the first n_shared_blocks, if any
    Py_ssize_t n_shared_blocks


cdef inline int last_rung(const Settings* settings) noexcept nogil:
    """The index of the scheme that large norms are scaled to."""
    return settings.rungs.size() - 1


cdef inline bint has(Workspace[real]* space, Role role) noexcept nogil:
    return space.operands[<int>role] != NULL


cdef inline real* row_of(
    Workspace[real]* space, Layout layout, Py_ssize_t block, Row row
) noexcept nogil:
    return space.rows + (block * N_ROWS + <int>row) * layout.row_stride


cdef inline int powers_slot(Workspace[real]* space) noexcept nogil:
    """The slot of Â, which those of Â² and Â³ follow."""
    return N_SLOTS if space.settings.shares_powers else X


cdef inline void find_matrices(
    Workspace[real]* space, Role role, Py_ssize_t block, Py_ssize_t direction, real** matrices
) noexcept nogil:
    """List where the matrices of one block are in one of the caller's arrays."""
    if space.layout.in_lanes:
        find_lanes(space, role, block, matrices)
    else:
        matrices[0] = space.places[<int>role][space.members[direction]]


cdef inline void find_lanes(
    Workspace[real]* space, Role role, Py_ssize_t block, real** matrices
) noexcept nogil:
    cdef int lane, n_lanes = width(space.slots)
    for lane in range(n_lanes):
        matrices[lane] = space.places[<int>role][space.members[block * n_lanes + lane]]


cdef void read_block(
    Workspace[real]* space, Role role, Py_ssize_t block, Py_ssize_t direction, real* target
) noexcept nogil:
    cdef real* matrices[MAX_WIDTH]
    find_matrices(space, role, block, direction, matrices)
    load_block(space.layout, space.operands[<int>role], <const real**>matrices, target)


cdef void write_block(
    Workspace[real]* space, Role role, Py_ssize_t block, Py_ssize_t direction, const real* source
) noexcept nogil:
    cdef real* matrices[MAX_WIDTH]
    find_matrices(space, role, block, direction, matrices)
    store_block(space.layout, source, matrices, space.layout.n_cols)


cdef inline void read_matrices(
    Workspace[real]* space, Layout layout, Py_ssize_t block, real* target
) noexcept nogil:
    """read_block for A. A literal layout gets its own copy of the loops, which is far shorter."""
    cdef real* matrices[MAX_WIDTH]
    if is_literal(layout.n_rows) and is_row_major(space.operands[<int>MATRIX]):
        find_lanes(space, MATRIX, block, matrices)
        gather_lanes(<const real**>matrices, layout.n_rows * layout.n_cols, layout.planes, target)
    else:
        read_block(space, MATRIX, block, 0, target)


cdef inline void write_exponentials(
    Workspace[real]* space, Layout layout, Py_ssize_t block, const real* source
) noexcept nogil:
    """write_block for exp(A), in the same way."""
    cdef real* matrices[MAX_WIDTH]
    if is_literal(layout.n_rows):
        find_lanes(space, EXPONENTIAL, block, matrices)
        scatter_lanes(source, layout.n_rows * layout.n_cols, layout.planes, matrices)
    else:
        write_block(space, EXPONENTIAL, block, 0, source)


cdef inline void form_powers(Workspace[real]* space, int n_powers) noexcept nogil:
    cdef int k, first = powers_slot(space)
    for k in range(space.n_powers, n_powers):
        multiply_slots(space, first + k - 1, first, first + k, 0)
        space.n_powers = k + 1
