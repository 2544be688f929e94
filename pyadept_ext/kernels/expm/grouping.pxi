# Dividing a window of the batch into groups of matrices that can be computed together.

cdef enum:
    N_COSTS = 32  # matrices that cost even more share the last bucket
    GROUP_PACKS = 72  # in one slot: more keep the processor busier, until they outgrow the cache
    MAX_BYTES_AHEAD = 1 << 18  # anything prefetched earlier would leave the cache unused


cdef short IN_ORDER[WINDOW + MAX_WIDTH]
IN_ORDER[:] = list(range(WINDOW + MAX_WIDTH))


cdef inline Py_ssize_t blocks_per_group(Layout layout) noexcept nogil:
    """How many blocks to compute together. One tiny block would not keep the processor busy."""
    if not is_tiny(layout):
        return 1
    return max(1, min(MAX_BLOCKS, GROUP_PACKS // (layout.n_rows * layout.n_cols * layout.planes)))


cdef int exponentiate_in_rows(
    Workspace[real]* space, Py_ssize_t n, Py_ssize_t planes, Py_ssize_t count, Ranges ranges
) except -1 nogil:
    """Exponentiate a window one matrix at a time, each with the directions that follow it."""
    cdef Py_ssize_t repeats = space.settings.repeats
    cdef Layout layout = make_layout(False, n, n, planes, width(space.slots))
    cdef int first = 0
    space.n_blocks, space.n_directions = 1, 0
    while first < count:
        if has(space, DIRECTION):
            space.n_directions = min(
                space.settings.max_directions, count - first,
                repeats - (space.window_start + first) % repeats,
            )
        look_ahead(space, first, 1)
        space.members = &IN_ORDER[first]
        load_group(space, layout)
        if space.gemm != NULL and not space.n_directions:
            space.layout.structure = find_structure(space)
        exponentiate_group(space, layout, <int>choose_rung(space, layout, 0)[0], ranges)
        first += max(space.n_directions, 1)
    return 0


cdef int exponentiate_in_lanes(
    Workspace[real]* space, Py_ssize_t n, Py_ssize_t planes, Py_ssize_t count, Ranges ranges
) except -1 nogil:
    """Exponentiate a window in lanes. The commonest sizes get a literal layout, to unroll loops."""
    cdef int w = width(space.slots)
    if n == 2 and planes == 1:
        return sort_and_exponentiate(space, make_layout(True, 2, 2, 1, w), count, ranges)
    if n == 2 and planes == 2:
        return sort_and_exponentiate(space, make_layout(True, 2, 2, 2, w), count, ranges)
    if n == 3 and planes == 1:
        return sort_and_exponentiate(space, make_layout(True, 3, 3, 1, w), count, ranges)
    if n == 4 and planes == 1:
        return sort_and_exponentiate(space, make_layout(True, 4, 4, 1, w), count, ranges)
    return sort_and_exponentiate(space, make_layout(True, n, n, planes, w), count, ranges)


cdef inline int sort_and_exponentiate(
    Workspace[real]* space, Layout layout, Py_ssize_t count, Ranges ranges
) except -1 nogil:
    """Sort a window by cost, and exponentiate groups that share a scheme and similar squarings."""
    cdef short buckets[N_COSTS][WINDOW]
    cdef int sizes[N_COSTS]
    sort_by_cost(space, layout, count, buckets, sizes)

    cdef short order[WINDOW + MAX_WIDTH]
    cdef int cost, first, k, length = 0, done = 0, n_lanes = width(space.slots)
    space.n_directions = space.settings.max_directions
    for cost in range(N_COSTS):
        if sizes[cost]:
            memcpy(&order[length], buckets[cost], sizes[cost] * sizeof(short))
        length += sizes[cost]
        if length == 0 or last_rung(space.settings) <= cost < N_COSTS - 1:
            continue  # the buckets of the last scheme go together
        for k in range(n_lanes):
            order[length + k] = order[length - 1]  # spare lanes repeat the last matrix
        first = 0
        while first < length:
            space.members = &order[first]
            space.n_blocks = min(blocks_per_group(layout), (length - first - 1) // n_lanes + 1)
            look_ahead(space, done + first, count)
            load_group(space, layout)
            exponentiate_group(space, layout, min(cost, last_rung(space.settings)), ranges)
            first += space.n_blocks * n_lanes
        done, length = done + length, 0
    return 0


cdef inline void sort_by_cost(
    Workspace[real]* space, Layout layout, int count, short buckets[N_COSTS][WINDOW], int* sizes
) noexcept nogil:
    """Put each matrix of the window in the bucket for its cost."""
    cdef real costs[WINDOW + MAX_WIDTH]
    cdef int k, cost, block, first = 0, n_lanes = width(space.slots)
    space.n_directions = 0
    while first < count:
        space.members = &IN_ORDER[first]
        space.n_blocks = min(blocks_per_group(layout), (count - first - 1) // n_lanes + 1)
        load_group(space, layout)
        for block in range(space.n_blocks):
            store(&costs[first], cost_of(space, layout, block))
            first += n_lanes
    for cost in range(N_COSTS):
        sizes[cost] = 0
    for k in range(count):
        cost = <int>costs[k]
        buckets[cost][sizes[cost]] = k
        sizes[cost] += 1


cdef inline Pack[real] cost_of(
    Workspace[real]* space, Layout layout, Py_ssize_t block
) noexcept nogil:
    """Each matrix's rung plus an estimate of its squarings."""
    cdef Stats[real]* stats = space.stats + block
    cdef Pack[real] rung = choose_rung(space, layout, block)
    cdef Pack[real] squarings = squarings_by_norm(space.settings, stats)
    if stats.has_floor and any_lane(stats.floor == <real>0):
        squarings = where(
            (stats.floor == <real>0) & (rung == <real>(last_rung(space.settings))),
            maximum(squarings, squarings_by_paths(space, stats)), squarings,
        )
    return clamp(rung + squarings, 0, N_COSTS - 1)


cdef inline void look_ahead(Workspace[real]* space, int position, int distance) noexcept nogil:
    """Say what to prefetch during the next group: the items `distance` after those at `position`.

    Without that, a large batch of 4×4 matrices measured 1.5 times as slow.
    """
    cdef Py_ssize_t ahead
    cdef int role
    for role in range(N_ROLES):
        space.upcoming[role] = space.slots  # which is in the cache already
        if has(space, <Role>role):
            ahead = distance * (space.places[role][1] - space.places[role][0])
            if 0 < ahead * <int>sizeof(real) <= MAX_BYTES_AHEAD:
                space.upcoming[role] = space.places[role][position] + ahead
