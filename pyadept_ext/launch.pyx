"""Kernel, the base class that passes ndarrays to a compiled loop."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport ceil

cnp.import_array()

include "loops.pxi"

# A range lasts at least this long, to hide the cost of drawing it. So does a thread's share.
cdef double RANGE_NANOSECONDS = 4_000

# More ranges even out the threads' loads. A job gets this many, or more if they would be too long.
cdef double RANGES_PER_JOB = 64, MAX_RANGE_NANOSECONDS = 40_000

#: A job this long is worth waking a sleeping thread for. A round trip through a thread pool took
#: 9 to 19 µs in a prototype on two Zen 5 cores.
WAKE_NANOSECONDS = 150_000


cdef class Kernel:
    """One operation, prepared for operands of fixed types and matrices of a fixed layout.

    Calling it with such arrays, inputs first, fills the outputs. A subclass supplies `work`. The
    batch may have other sizes and strides in each call. The kernel then changes to fit, so only
    calls that agree in those may run at the same time.

    `operands` holds the fields of one Matrices struct for each array, and `walk` those of a Walk.
    `axes` has each batch axis's number, size and strides, from the slowest axis to the fastest.
    `share(max_threads, is_long, work, storages, count, range_length)` runs `work` on several
    threads; if it is None, the caller works alone. Each keyword sets the subclass's public
    attribute of that name.
    """

    def __init__(self, operands, axes, walk, share, **options):
        if len(operands) > MAX_OPERANDS or len(axes) > MAX_AXES:
            raise ValueError("A kernel was given too many operands or axes.")
        self.n_operands, self.axes.depth = len(operands), len(axes)
        self.walk, self.share = walk, share
        for position, fields in enumerate(operands):
            self.operands[position] = fields
        for loop, (axis, size, strides) in enumerate(axes):
            self.order[loop], self.axes.sizes[loop] = axis, size
            for position in range(self.n_operands):
                self.axes.strides[loop][position] = strides[position]
        self.repeats = n_inner_items(&self.axes, self.walk.n_shared)
        divide_batch(self)
        for name, value in options.items():
            setattr(self, name, value)

    def __call__(self, *arrays):
        if len(arrays) != self.n_operands:
            raise TypeError(f"The kernel takes {self.n_operands} arrays, not {len(arrays)}.")
        read_batch(self, arrays)
        read_long_sides(self, arrays)
        if self.count == OUTDATED:
            divide_batch(self)
        cdef Py_ssize_t position
        cdef list storages = [None] * self.n_operands
        for position in range(self.n_operands):
            storages[position] = Storage.of(arrays[position], &self.operands[position])
        if self.share is None or self.max_threads <= 1:
            self.work(storages, Ranges.over(self.count, self.range_length, None, 0))
        else:
            is_long = self.count * self.walk.item_nanoseconds > WAKE_NANOSECONDS
            self.share(
                self.max_threads, is_long, self.work, storages, self.count, self.range_length
            )

    def set_repeats(self, repeats):
        """Take note that another number of items in a row now use the same matrix."""
        raise NotImplementedError

    cpdef work(self, list storages, Ranges ranges):
        """Draw ranges and compute them, without the GIL, until none is left."""
        raise NotImplementedError

    cdef void locate(
        self, Py_ssize_t operand, Py_ssize_t start, Py_ssize_t count, Py_ssize_t* offsets
    ) noexcept nogil:
        """Write where one operand's matrices are, for `count` items from `start` on."""
        cdef Py_ssize_t innermost = self.loops.depth - 1
        cdef Py_ssize_t stride = self.inner_stride(operand)
        cdef Py_ssize_t rest, offset, length, loop, k
        while count:
            rest, offset = start, self.operands[operand].offset
            for loop in range(innermost, 0, -1):
                offset += rest % self.loops.sizes[loop] * self.loops.strides[loop][operand]
                rest //= self.loops.sizes[loop]
            offset += rest * self.loops.strides[0][operand]
            length = min(count, self.run_length(start))
            for k in range(length):
                offsets[k] = offset + k * stride
            offsets, start, count = offsets + length, start + length, count - length

    cdef Py_ssize_t inner_stride(self, Py_ssize_t operand) noexcept nogil:
        """The distance between one operand's matrices in the innermost loop."""
        return self.loops.strides[self.loops.depth - 1][operand]

    cdef Py_ssize_t run_length(self, Py_ssize_t start) noexcept nogil:
        """How many items from `start` on lie in one pass of the innermost loop."""
        cdef Py_ssize_t size = self.loops.sizes[self.loops.depth - 1]
        return size - (start if start < size else start % size)


cdef int divide_batch(Kernel kernel) except -1:
    """Work out all that follows from the batch's sizes and strides: loops, ranges and threads."""
    cdef Py_ssize_t position, repeats = n_inner_items(&kernel.axes, kernel.walk.n_shared)
    if repeats != kernel.repeats:
        kernel.set_repeats(repeats)
        kernel.repeats = repeats
    merge_loops(&kernel.axes, &kernel.loops, kernel.n_operands)
    for position in range(kernel.n_operands):
        measure_storage(&kernel.operands[position], &kernel.loops, position)
    kernel.count = n_inner_items(&kernel.axes, kernel.axes.depth)

    cdef const Walk* walk = &kernel.walk
    cdef Py_ssize_t min_range = max(walk.min_passes * n_inner_items(&kernel.axes, walk.n_whole), 1)
    cdef double nanoseconds = kernel.count * walk.item_nanoseconds
    cdef double per_range = max(nanoseconds / RANGES_PER_JOB, RANGE_NANOSECONDS)
    per_range = min(per_range, MAX_RANGE_NANOSECONDS)
    cdef double length = per_range / walk.item_nanoseconds
    kernel.range_length = min_range * <Py_ssize_t>ceil(length / min_range)
    cdef double n_ranges = ceil(<double>kernel.count / kernel.range_length)
    kernel.max_threads = <Py_ssize_t>min(n_ranges, nanoseconds / RANGE_NANOSECONDS)
    return 0


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Storage:
    """All the memory that an array reaches, as one flat buffer of scalars.

    A typed memoryview has a fixed number of axes, and an array may have any. So kernels view
    the flat storage, and find their matrices in it by offsets and strides.
    """

    cdef cnp.ndarray array
    cdef Py_ssize_t n_scalars, scalar_size, offset
    cdef char format[2]

    @staticmethod
    cdef Storage of(cnp.ndarray array, const Matrices* operand):
        cdef Storage storage = Storage.__new__(Storage)
        storage.array, storage.n_scalars, storage.offset = array, operand.n_scalars, operand.offset
        storage.scalar_size = 4 if operand.scalar in b"fi" else 8
        storage.format[0], storage.format[1] = operand.scalar, 0
        return storage

    def __getbuffer__(self, Py_buffer* view, int flags):
        view.readonly = not cnp.PyArray_ISWRITEABLE(self.array)
        if view.readonly and flags & PyBUF_WRITABLE:
            raise ValueError("A kernel cannot write to a read-only array.")
        view.buf = cnp.PyArray_BYTES(self.array) - self.offset * self.scalar_size
        view.obj, view.format, view.itemsize = self, self.format, self.scalar_size
        view.ndim, view.shape, view.strides = 1, &self.n_scalars, &self.scalar_size
        view.len = self.n_scalars * self.scalar_size
        view.suboffsets = NULL


cdef object allocate(Py_ssize_t n_bytes, void** memory):
    """Point `memory` at scratch space that starts on a cache line, and return its owner.

    It comes from NumPy, which asks the system for huge pages when the block is large.
    """
    cdef cnp.npy_intp size = n_bytes + 64
    cdef cnp.ndarray owner = cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT8, 0)
    memory[0] = <void*>((<size_t>cnp.PyArray_DATA(owner) + 63) & ~(<size_t>63))
    return owner
