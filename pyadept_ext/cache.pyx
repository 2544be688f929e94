"""LayoutCache: the fast path, which lets a repeated call skip all the planning in Python."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_INCREF

from pyadept_ext.thread_count cimport chosen_count

cnp.import_array()

include "keys.pxi"

cdef Py_ssize_t MAX_ENTRIES = 512

cdef int n_caches = 0


@cython.final
cdef class Shelf:
    """The routines for one key that no call is using. There are several only with threads."""

    cdef object first  # kept apart, since a list would be allocated anew in each call
    cdef list others

    def __cinit__(self):
        self.others = []

    cdef object take(self):
        """Return a routine, or None."""
        with cython.critical_section(self):
            routine, self.first = self.first, self.others.pop() if self.others else None
        return routine

    cdef int put(self, routine) except -1:
        with cython.critical_section(self):
            if self.first is not None:
                self.others.append(self.first)
            self.first = routine
        return 0


@cython.final
cdef class LayoutCache:
    """Runs an operation on ndarrays, preparing it once for each layout and thread count.

    `find_limits(operation, arrays)` says which axes may vary in size without a new routine.
    `prepare(operation, arrays, limits)` checks the operands, and returns a function `fill` and a
    list with the shape and dtype of each new result. `fill(*arrays, *results)` computes. Both
    answers are kept in `operation.routines`, under keys that include this cache's own number.
    """

    cdef object find_limits, prepare
    cdef int number

    def __init__(self, find_limits, prepare):
        global n_caches
        self.find_limits, self.prepare, self.number = find_limits, prepare, n_caches
        n_caches += 1

    cpdef run(self, operation, tuple arrays):
        """Return the result, or a tuple of several; or None if an operand is no plain ndarray."""
        cdef Py_ssize_t sizes[MAX_AXES]
        cdef Py_ssize_t largest = list_sizes(arrays, sizes)
        if largest < 0:
            return None
        cdef dict routines = operation.routines
        if largest <= MAX_SHORT:
            return self.compute(operation, routines, arrays, sizes, b"")
        key = classes_key(arrays, self.number)
        limits = routines.get(key)
        if limits is None:
            limits = keep(routines, key, self.find_limits(operation, arrays))
        if limits:
            try:
                return self.compute(operation, routines, arrays, sizes, limits)
            except (ValueError, IndexError):
                pass  # only a routine for the exact shapes can name a singular matrix's place
        return self.compute(operation, routines, arrays, sizes, b"")

    cdef compute(
        self, operation, dict routines, tuple arrays, const Py_ssize_t* sizes, bytes limits
    ):
        """Borrow a routine and run it. Kernels change to fit their arrays, so none is shared."""
        cdef int n_threads = chosen_count()
        key = layout_key(arrays, sizes, limits, self.number, n_threads)
        cdef Shelf shelf = routines.get(key)
        if shelf is None:
            shelf = keep(routines, key, Shelf())
        routine = shelf.take()
        if routine is None:
            routine = self.prepare(operation, arrays, limits)
            if chosen_count() != n_threads:  # another thread has changed it meanwhile
                shelf = Shelf()
        fill, wanted = <tuple>routine
        cdef Py_ssize_t n_given = len(arrays)
        try:
            for shape, dtype in <list>wanted:
                arrays += (empty(shape, sizes, dtype),)
            fill(*arrays)
        finally:
            shelf.put(routine)
        return arrays[n_given] if len(arrays) == n_given + 1 else arrays[n_given:]


def make_call(LayoutCache new_results, LayoutCache into_out, route_for):
    """Return `call`. It is compiled, since a Python frame would show beside a small matrix.

    Plain ndarrays go to one of the caches. Other operands go to the function that `route_for`
    gives for the types of `out` and of the operands, which is kept.
    """
    cdef dict routes = {}

    def call(operation, tuple operands, out=None):
        if out is None:
            result = new_results.run(operation, operands)
            if result is not None:
                return result
        elif is_apart(out, operands) and into_out.run(operation, operands + (out,)) is not None:
            return out
        key = types_key(out, operands)
        route = routes.get(key)
        if route is None:
            route = keep(routes, key, route_for((type(out), *map(type, operands))))
        return route(operation, operands, out)

    return call


cdef object types_key(out, tuple operands):
    """The types of the arguments. Most calls have no `out` and one type, which is quick to hash."""
    for operand in operands:
        if out is not None or type(operand) is not type(operands[0]):
            return tuple([type(argument) for argument in (out,) + operands])
    return type(operands[0])


cdef bint is_apart(out, tuple inputs) except -1:
    """Say whether all are ndarrays, and the memory that `out` spans meets none of the inputs'."""
    if not cnp.PyArray_CheckExact(out):
        return False
    cdef size_t start, stop, other_start, other_stop
    start, stop = byte_bounds(<cnp.ndarray>out)
    for operand in inputs:
        if not cnp.PyArray_CheckExact(operand):
            return False
        other_start, other_stop = byte_bounds(<cnp.ndarray>operand)
        if start < other_stop and other_start < stop:
            return False
    return True


cdef (size_t, size_t) byte_bounds(cnp.ndarray array) noexcept:
    cdef size_t start = <size_t>cnp.PyArray_DATA(array), stop = start + cnp.PyArray_ITEMSIZE(array)
    cdef Py_ssize_t axis, reach
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        start, stop = start + min(reach, 0), stop + max(reach, 0)
    return start, stop


cdef object keep(dict entries, key, entry):
    """Store an entry and return it. When there are too many, drop the older half."""
    if len(entries) >= MAX_ENTRIES:
        for old in list(entries)[: MAX_ENTRIES // 2]:
            entries.pop(old, None)
    entries[key] = entry
    return entry


cdef object empty(tuple shape, const Py_ssize_t* given_sizes, cnp.dtype dtype):
    """Allocate a result. In its shape, ~k stands for the size of the operands' axis k."""
    cdef cnp.npy_intp sizes[64]
    cdef Py_ssize_t axis, size
    if len(shape) > 64:
        raise ValueError(f"The result would have {len(shape)} axes, and NumPy allows 64.")
    for axis in range(len(shape)):
        size = shape[axis]
        sizes[axis] = size if size >= 0 else given_sizes[~size]
    Py_INCREF(dtype)  # the new array takes over one reference
    return PyArray_Empty(len(shape), sizes, dtype, 0)


cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int rank, cnp.npy_intp* shape, cnp.dtype dtype, int is_fortran)
