# Dividing a window of the batch into groups of matrices that can be computed together.

cdef enum:
    N_COSTS = 32  # matrices that cost even more share the last bucket
    UNKNOWN = -1  # in place of a rung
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
        load_directions(space)
        if space.gemm != NULL and not space.n_directions:
            space.layout.structure = find_structure(space)
        exponentiate_group(space, layout, <int>choose_rung(space, layout, 0)[0], ranges)
        first += max(space.n_directions, 1)
    return 0


cdef int exponentiate_in_lanes(Workspace[real]* space, int count, Ranges ranges) except -1 nogil:
    """Exponentiate a window in groups that share a scheme and need similar squarings.

    Neighbours that are alike are done at once. The others are sorted by cost, and read again.
    """
    cdef short buckets[N_COSTS][WINDOW]
    cdef int sizes[N_COSTS]
    cdef real costs[MAX_BLOCKS * MAX_WIDTH]
    cdef int cost, k, size, first = 0, done = 0
    space.n_directions = space.settings.max_directions
    for cost in range(N_COSTS):
        sizes[cost] = 0
    while first < count:
        size = take_group(space, &IN_ORDER[first], count - first)
        look_ahead(space, done, count)
        if try_group(space, UNKNOWN, costs, ranges):
            done += size
        else:
            for k in range(size):
                cost = <int>costs[k]
                buckets[cost][sizes[cost]] = first + k
                sizes[cost] += 1
        first += size

    cdef short order[WINDOW + MAX_WIDTH]
    cdef int length = 0, last = last_rung(space.settings)
    for cost in range(N_COSTS if done < count else 0):
        if sizes[cost]:
            memcpy(&order[length], buckets[cost], sizes[cost] * sizeof(short))
        length += sizes[cost]
        if length == 0 or last <= cost < N_COSTS - 1:
            continue  # the buckets of the last scheme go together
        for k in range(width(space.slots)):
            order[length + k] = order[length - 1]  # spare lanes repeat the last matrix
        first = 0
        while first < length:
            size = take_group(space, &order[first], length - first)
            look_ahead(space, done, count)
            try_group(space, min(cost, last), costs, ranges)
            first, done = first + size, done + size
        length = 0
    return 0


cdef inline int take_group(Workspace[real]* space, const short* members, int limit) noexcept nogil:
    """Make a group of at most `limit` matrices, and return their number."""
    cdef int size = min(limit, space.max_blocks * width(space.slots))
    space.members, space.n_blocks = members, (size - 1) // width(space.slots) + 1
    return size


cdef bint try_group(Workspace[real]* space, int rung, real* costs, Ranges ranges) except -1 nogil:
    """Exponentiate a group and return True, or, if its rung is UNKNOWN, perhaps only find `costs`.

    The commonest sizes are made literal. That unrolls their loops, and measured 1.2 times as fast.
    """
    cdef int n = space.layout.n_rows
    if space.layout.planes == 2:
        if n == 2:
            return try_sized(space, 2, 2, rung, costs, ranges)
        if n == 3:
            return try_sized(space, 3, 2, rung, costs, ranges)
        if n == 4:
            return try_sized(space, 4, 2, rung, costs, ranges)
        return try_sized(space, n, 2, rung, costs, ranges)
    if n == 2:
        return try_sized(space, 2, 1, rung, costs, ranges)
    if n == 3:
        return try_sized(space, 3, 1, rung, costs, ranges)
    if n == 4:
        return try_sized(space, 4, 1, rung, costs, ranges)
    if n == 5:
        return try_sized(space, 5, 1, rung, costs, ranges)
    return try_sized(space, n, 1, rung, costs, ranges)


cdef inline bint try_sized(
    Workspace[real]* space, int n, int planes, int rung, real* costs, Ranges ranges
) except -1 nogil:
    cdef Layout layout = make_layout(True, n, n, planes, width(costs))
    load_group(space, layout)
    if rung == UNKNOWN:
        rung = common_rung(space, layout, costs)
    if rung == UNKNOWN:
        return False
    load_directions(space)
    exponentiate_group(space, layout, rung, ranges)
    return True


cdef inline int common_rung(Workspace[real]* space, Layout layout, real* costs) noexcept nogil:
    """Write each matrix's cost. Return their rung, or UNKNOWN if they are better sorted first."""
    cdef Pack[real] cost, least = splat(<real>N_COSTS), most = splat(<real>0)
    cdef Py_ssize_t block
    for block in range(space.n_blocks):
        cost = cost_of(space, layout, block)
        store(costs + block * width(costs), cost)
        least, most = minimum(least, cost), maximum(most, cost)
    cdef int low = <int>-max_across(-least)[0], high = <int>max_across(most)[0]
    cdef int last = last_rung(space.settings)
    # Waiting for one squaring of a neighbour costs less than being read again.
    return min(low, last) if high <= low + (low >= last) else UNKNOWN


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
