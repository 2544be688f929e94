# The way through a batch. An *item* is one position in it, with one matrix of each operand.
# Every kernel's loop has this form:
#
#     cdef Items items = no_items()
#     while take_items(ranges, &items, matrices_per_block(layout, block)):
#         load_items(kernel, 0, a, &items, layout, block)
#         ...
#         store_items(kernel, 1, result, &items, layout, block)

# The items in hand: `count` of them, `step` apart, from `start` on.
cdef struct Items:
    Py_ssize_t start, count, step
    Py_ssize_t remaining  # in this thread's range, counted from `start`


cdef inline Items no_items() noexcept nogil:
    return Items(start=0, count=0, step=1, remaining=0)


cdef inline Py_ssize_t take_items(Ranges ranges, Items* items, Py_ssize_t limit) except -1 nogil:
    """Move on to at most `limit` new items, and return their count, which is 0 at the end.

    The caller may lower the count. The items that it leaves then come next.
    """
    cdef Py_ssize_t start = items.start + items.count * items.step
    items.remaining -= items.count * items.step
    if items.remaining == 0:
        items.remaining = ranges.take(&start)
    items.start, items.count = start, min(items.remaining // items.step, limit)
    return items.count


cdef inline Py_ssize_t take_run(
    Kernel kernel, Ranges ranges, Items* items, Py_ssize_t limit, Py_ssize_t* offsets
) except -1 nogil:
    """Take items whose matrices are evenly spaced, and write the offset of each operand's first."""
    cdef Py_ssize_t operand
    if take_items(ranges, items, limit):
        items.count = min(items.count, kernel.run_length(items.start))
        for operand in range(kernel.n_operands):
            kernel.locate(operand, items.start, 1, offsets + operand)
    return items.count


cdef inline int poll_if_large(Layout layout, Ranges ranges) except -1 nogil:
    """Check for Ctrl-C, if one matrix may take so long that it cannot wait for the next range."""
    return ranges.poll() if layout.n_rows > POLL_ABOVE else 0


cdef inline void find_offsets(
    Kernel kernel, Py_ssize_t operand, const Items* items, Py_ssize_t* offsets
) noexcept nogil:
    """Write the offset of each item's matrix in one operand's storage."""
    cdef Py_ssize_t k
    if items.step == 1:
        kernel.locate(operand, items.start, items.count, offsets)
    else:
        for k in range(items.count):
            kernel.locate(operand, items.start + k * items.step, 1, offsets + k)


cdef inline void locate_items(
    Kernel kernel, Py_ssize_t operand, const real[::1] storage, const Items* items, real** places,
    Py_ssize_t n_places,
) noexcept nogil:
    """Point `places` at one operand's matrices. Those left over, for spare lanes, get the last."""
    cdef Py_ssize_t k, item, offset, length, done = 0, stride = kernel.inner_stride(operand)
    while done < items.count:
        item = items.start + done * items.step
        length = min(items.count - done, kernel.run_length(item)) if items.step == 1 else 1
        kernel.locate(operand, item, 1, &offset)
        for k in range(length):
            places[done + k] = <real*>&storage[offset + k * stride]
        done += length
    for k in range(done, n_places):
        places[k] = places[done - 1]


cdef inline const real* load_items(
    Kernel kernel, Py_ssize_t operand, const real[::1] storage, const Items* items, Layout layout,
    real* block,
) noexcept nogil:
    """Copy one operand's matrices into a block, and return the address of the first."""
    cdef real* places[MAX_WIDTH]
    locate_items(kernel, operand, storage, items, &places[0], width(block))
    load_block(layout, &kernel.operands[operand], <const real**>places, block)
    return places[0]


cdef inline const real* store_items(
    Kernel kernel, Py_ssize_t operand, real[::1] storage, const Items* items, Layout layout,
    const real* block,
) noexcept nogil:
    """Copy a block into one result's matrices, and return the address of the first."""
    cdef real* places[MAX_WIDTH]
    locate_items(kernel, operand, storage, items, &places[0], width(block))
    store_block(layout, block, &places[0], layout.n_cols)
    return places[0]
