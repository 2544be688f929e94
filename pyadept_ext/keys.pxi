# The keys under which routines are kept. pyadept/backends/cpu/lengths.py explains the words.

cpdef enum:
    FIXED = 0
    MAX_SHORT = 8  # up to here the exact count chooses the kernel, since it may not fill the lanes
    MAX_TABULATED = 32  # up to here a kernel may build a stride or a side into a table

cdef enum:
    MAX_ARRAYS = 7
    MAX_AXES = MAX_ARRAYS * 64
    LAYOUT_FLAGS = cnp.NPY_ARRAY_ALIGNED | cnp.NPY_ARRAY_WRITEABLE

# A stride may grow with a free size. Kernels read it from the array, so wide ones are all alike.
cdef Py_ssize_t ANY_WIDE_STRIDE = PY_SSIZE_T_MAX


cpdef Py_ssize_t least_in_class(Py_ssize_t size) noexcept:
    """Return the least size that shares a routine with this one, such as 513 for 700."""
    if size <= MAX_SHORT:
        return size
    cdef Py_ssize_t power = MAX_SHORT
    while power <= (size - 1) // 2:
        power *= 2
    return power + 1


cdef Py_ssize_t list_sizes(tuple arrays, Py_ssize_t* sizes) except -2:
    """Write the size of every axis, and return the largest; or −1 unless all are plain ndarrays."""
    cdef Py_ssize_t axis, number = 0, largest = 0
    if len(arrays) > MAX_ARRAYS:
        raise ValueError("An operation was given too many operands.")
    for operand in arrays:
        if not cnp.PyArray_CheckExact(operand) or not cnp.PyArray_ISNUMBER(<cnp.ndarray>operand):
            return -1
        for axis in range((<cnp.ndarray>operand).ndim):
            sizes[number] = (<cnp.ndarray>operand).shape[axis]
            largest, number = max(largest, sizes[number]), number + 1
    return largest


cdef bytes classes_key(tuple arrays, int cache_number):
    """The class of every size. That is enough to tell which axes are free."""
    cdef Py_ssize_t key[1 + MAX_ARRAYS + MAX_AXES]
    cdef Py_ssize_t length = 1, axis
    cdef cnp.ndarray array
    key[0] = ~cache_number  # so that it is no layout's key
    for array in arrays:
        key[length] = array.ndim
        for axis in range(array.ndim):
            key[length + 1 + axis] = least_in_class(array.shape[axis])
        length += 1 + array.ndim
    return PyBytes_FromStringAndSize(<char*>key, length * sizeof(Py_ssize_t))


cdef bytes layout_key(
    tuple arrays, const Py_ssize_t* sizes, bytes limits, int cache_number, int n_threads
):
    """All that a routine may depend on: threads, and the types, flags, sizes and strides.

    An axis that may be free has four entries in place of two. The third is the first axis with the
    same free size, so that (700, 3, 3) with (701, 3, 3) finds no routine, and gets its error from
    the planner. The fourth says whether the axis leaves a gap.
    """
    cdef Py_ssize_t key[2 + 2 * MAX_ARRAYS + 4 * MAX_AXES]
    cdef Py_ssize_t length = 2, number = 0, axis, size, stride
    cdef bint is_free
    cdef cnp.ndarray array
    key[0], key[1] = cache_number, n_threads
    for array in arrays:
        key[length] = 2 * cnp.PyArray_TYPE(array) + cnp.PyArray_ISBYTESWAPPED(array)
        key[length + 1] = (cnp.PyArray_FLAGS(array) & LAYOUT_FLAGS) << 8 | array.ndim
        length += 2
        for axis in range(array.ndim):
            size, stride = array.shape[axis], array.strides[axis]
            if not limits or limits[number] == FIXED:
                key[length], key[length + 1] = size, stride
                length += 2
            else:
                is_free = size > limits[number]
                key[length] = -(least_in_class(size) if is_free else size)  # no fixed size is < 0
                key[length + 1] = ANY_WIDE_STRIDE if is_wide(stride, array) else stride
                key[length + 2] = first_axis_of(size, sizes) if is_free else -1
                key[length + 3] = is_dense(array, axis)
                length += 4
            number += 1
    return PyBytes_FromStringAndSize(<char*>key, length * sizeof(Py_ssize_t))


cdef inline Py_ssize_t first_axis_of(Py_ssize_t size, const Py_ssize_t* sizes) noexcept:
    cdef Py_ssize_t number = 0
    while sizes[number] != size:
        number += 1
    return number


cdef inline bint is_wide(Py_ssize_t stride, cnp.ndarray array) noexcept:
    cdef Py_ssize_t itemsize = cnp.PyArray_ITEMSIZE(array)
    return stride > MAX_TABULATED * itemsize and stride % itemsize == 0


cdef inline bint is_dense(cnp.ndarray array, Py_ssize_t axis) noexcept:
    """Say whether a step along this axis goes just past the end of the next one."""
    cdef Py_ssize_t inner = axis + 1
    return inner < array.ndim and array.strides[axis] == array.shape[inner] * array.strides[inner]
