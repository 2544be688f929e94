from pyadept_ext.ranges cimport Ranges


cdef enum:
    MAX_OPERANDS = 6
    MAX_AXES = 64  # NumPy's limit


# One stack of matrices in flat storage. All distances count scalars, so a complex number
# takes two: its `planes` are the real and the imaginary part.
cdef struct Matrices:
    Py_ssize_t n_rows, n_cols, planes
    Py_ssize_t row_stride, col_stride
    Py_ssize_t batch_rank  # the array's first axes, which are not the matrix
    Py_ssize_t offset  # of the first matrix
    Py_ssize_t n_scalars  # in the storage
    char scalar  # their type, as a buffer format: f or i for 4 bytes, and d or q for 8


# Nested loops, from the outermost in, and how far each moves in every operand.
cdef struct Loops:
    Py_ssize_t depth
    Py_ssize_t sizes[MAX_AXES]
    Py_ssize_t strides[MAX_AXES][MAX_OPERANDS]


# How the batch is to be walked and divided, whatever its sizes.
cdef struct Walk:
    Py_ssize_t n_shared  # the innermost axes, along which items use one matrix again
    Py_ssize_t n_whole, min_passes  # a range is a multiple of so many passes over so many axes
    double item_nanoseconds  # a rough cost


cdef class Kernel:
    cdef Matrices operands[MAX_OPERANDS]
    cdef Py_ssize_t n_operands
    cdef Walk walk
    cdef Py_ssize_t order[MAX_AXES]  # which batch axis each loop of `axes` runs along
    cdef Loops axes  # one for each batch axis
    cdef Loops loops  # the fewest that make the same walk
    cdef Py_ssize_t count, repeats, range_length, max_threads
    cdef object share

    cpdef work(self, list storages, Ranges ranges)
    cdef void locate(
        self, Py_ssize_t operand, Py_ssize_t start, Py_ssize_t count, Py_ssize_t* offsets
    ) noexcept nogil
    cdef Py_ssize_t inner_stride(self, Py_ssize_t operand) noexcept nogil
    cdef Py_ssize_t run_length(self, Py_ssize_t start) noexcept nogil


cdef object allocate(Py_ssize_t n_bytes, void** memory)
