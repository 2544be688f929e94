"""Makes ndarrays of PyTorch's tensors, in a fraction of the time that DLPack takes."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF, PyTypeObject

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(
        PyTypeObject* cls, cnp.dtype dtype, int rank, cnp.npy_intp* shape, cnp.npy_intp* strides,
        void* data, int flags, void* prototype,
    )


def views_of(tuple plain_classes, dict numpy_types, as_array, operands):
    """Return the operands as ndarrays, or None unless each tensor is a dense one in memory.

    The first of the `plain_classes` is Tensor. `as_array` converts an operand of another kind.
    """
    arrays = []
    for x in operands:
        if type(x) in plain_classes and x.is_cpu:
            try:
                arrays.append(view_of(x, numpy_types))
            except (KeyError, RuntimeError, ValueError):  # no such type, no strides, or no memory
                return None
        elif isinstance(x, plain_classes[0]):
            return None
        else:
            arrays.append(as_array(x))
    return tuple(arrays)


cpdef view_of(tensor, dict numpy_types):
    """Return a writable view of a CPU tensor. Only a pending conjugation or negation makes a copy.

    `tensor.numpy()` would forbid `tensor.resize_` ever after.
    """
    cdef cnp.dtype dtype = numpy_types[tensor.dtype]
    if tensor.is_neg() or (cnp.PyDataType_ISCOMPLEX(dtype) and tensor.is_conj()):
        tensor = tensor.resolve_conj().resolve_neg()
    return view_at(tensor, tensor.data_ptr(), <tuple>tensor.shape, tensor.stride(), dtype)


cdef view_at(owner, size_t address, tuple shape, tuple strides, cnp.dtype dtype):
    """Return a view that keeps `owner` alive. The strides count elements."""
    cdef cnp.npy_intp sizes[64]
    cdef cnp.npy_intp steps[64]
    cdef int axis, rank = len(strides)
    if rank > 64:
        raise ValueError(f"The array has {rank} axes, and NumPy allows 64.")
    if len(shape) != rank:
        raise ValueError("The shape and the strides differ in length.")
    for axis in range(rank):
        sizes[axis], steps[axis] = shape[axis], <cnp.npy_intp>strides[axis] * dtype.itemsize
    if address == 0 and 0 not in shape:
        raise ValueError("The array has elements, but its memory has been freed.")
    Py_INCREF(dtype)  # the new array takes over one reference
    view = PyArray_NewFromDescr(
        &PyArray_Type, dtype, rank, sizes, steps, <void*>address, cnp.NPY_ARRAY_WRITEABLE, NULL
    )
    if address != 0:  # otherwise NumPy has given the empty array memory of its own
        cnp.set_array_base(view, owner)
    return view
