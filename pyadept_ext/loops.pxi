# Reads a batch's sizes and strides from the arrays of one call, and makes loops of them.

# Matrices up to this size never change from call to call.
cdef Py_ssize_t MAX_FIXED_SIDE = 8

# A kernel's count, until its loops and ranges have caught up with a new size or stride.
cdef Py_ssize_t OUTDATED = -1


cdef int read_batch(Kernel kernel, tuple arrays) except -1:
    """Broadcast the arrays' batch axes into `kernel.axes`."""
    cdef Py_ssize_t loop, position, axis, size, stride
    cdef const Matrices* operand
    cdef cnp.ndarray array
    for loop in range(kernel.axes.depth):
        size = 1
        for position in range(kernel.n_operands):
            array, operand = <cnp.ndarray?>arrays[position], &kernel.operands[position]
            axis, stride = kernel.order[loop] - kernel.axes.depth + operand.batch_rank, 0
            if axis >= array.ndim:
                raise ValueError("A kernel was given an array with too few axes.")
            if axis >= 0 and array.shape[axis] != 1:
                if size != 1 and size != array.shape[axis]:
                    raise ValueError("A kernel was given arrays that do not broadcast.")
                size, stride = array.shape[axis], in_scalars(array.strides[axis], operand)
            update(kernel, &kernel.axes.strides[loop][position], stride)
        update(kernel, &kernel.axes.sizes[loop], size)
    return 0


cdef int read_long_sides(Kernel kernel, tuple arrays) except -1:
    """Read the longer side of each oblong matrix.

    The array may be the matrix, its transpose or a vector. In each, that side is the longer axis.
    """
    cdef Py_ssize_t position, along, across
    cdef bint is_tall
    cdef Matrices* matrix
    cdef cnp.ndarray array
    for position in range(kernel.n_operands):
        array, matrix = <cnp.ndarray?>arrays[position], &kernel.operands[position]
        if matrix.n_rows == matrix.n_cols or max(matrix.n_rows, matrix.n_cols) <= MAX_FIXED_SIDE:
            continue
        along, across = matrix.batch_rank, array.ndim - 1
        if along > across:
            raise ValueError("A kernel was given an array with too few axes.")
        if array.shape[along] < array.shape[across]:
            along, across = across, along
        is_tall = matrix.n_rows > matrix.n_cols
        update(kernel, &matrix.n_rows if is_tall else &matrix.n_cols, array.shape[along])
        update(
            kernel, &matrix.row_stride if is_tall else &matrix.col_stride,
            in_scalars(array.strides[along], matrix),
        )
        if min(matrix.n_rows, matrix.n_cols) > 1:
            update(
                kernel, &matrix.col_stride if is_tall else &matrix.row_stride,
                in_scalars(array.strides[across], matrix),
            )
    return 0


cdef inline void update(Kernel kernel, Py_ssize_t* field, Py_ssize_t value) noexcept:
    """Write a size or a stride only if it is new, since another thread may be using the same."""
    if field[0] != value:
        field[0], kernel.count = value, OUTDATED


cdef inline Py_ssize_t in_scalars(Py_ssize_t n_bytes, const Matrices* operand) noexcept:
    return n_bytes // 4 if operand.scalar in b"fi" else n_bytes // 8


cdef Py_ssize_t n_inner_items(const Loops* loops, Py_ssize_t depth) noexcept:
    """Count the items in one pass over the innermost `depth` loops."""
    cdef Py_ssize_t loop, count = 1
    for loop in range(loops.depth - depth, loops.depth):
        count *= loops.sizes[loop]
    return count


cdef void merge_loops(const Loops* axes, Loops* loops, Py_ssize_t n_operands) noexcept:
    """Join each loop to the one outside it, if that only carries on where this one stops.

    A dense stack of shape (5, 6, 2, 2) has loops of 5 and 6 items, with strides 24 and 4. They
    become one of 30 items. There is always at least one loop.
    """
    cdef Py_ssize_t axis, size, position, last = 0
    loops.sizes[0] = 1
    for position in range(n_operands):
        loops.strides[0][position] = 0
    for axis in range(axes.depth):
        size = axes.sizes[axis]
        if size == 1:
            continue
        for position in range(n_operands if loops.sizes[last] != 1 else 0):
            if loops.strides[last][position] != size * axes.strides[axis][position]:
                last += 1
                loops.sizes[last] = 1
                break
        loops.sizes[last] *= size
        for position in range(n_operands):
            loops.strides[last][position] = axes.strides[axis][position]
    loops.depth = last + 1


cdef void measure_storage(Matrices* operand, const Loops* loops, Py_ssize_t position) noexcept:
    """Find how many scalars an operand spans, and how many of them lie before its first."""
    cdef Py_ssize_t loop
    operand.offset, operand.n_scalars = 0, operand.planes
    if operand.n_rows * operand.n_cols * n_inner_items(loops, loops.depth) == 0:
        operand.n_scalars = 0
        return
    extend_storage(operand, operand.n_rows, operand.row_stride)
    extend_storage(operand, operand.n_cols, operand.col_stride)
    for loop in range(loops.depth):
        extend_storage(operand, loops.sizes[loop], loops.strides[loop][position])


cdef inline void extend_storage(Matrices* operand, Py_ssize_t size, Py_ssize_t stride) noexcept:
    operand.offset += (size - 1) * max(-stride, 0)
    operand.n_scalars += (size - 1) * abs(stride)
