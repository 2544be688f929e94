"""Takes ndarrays out of Tensors and puts results in. In Python that outlasts a small product."""

from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM


cdef extern from "Python.h":
    object allocate "PyType_GenericAlloc"(PyTypeObject* cls, Py_ssize_t n_items)


def through_host_arrays(call, handle_class, host_class, as_array, otherwise):
    """Return a function like `otherwise(operation, operands, out)`, but quicker on the CPU.

    There, a handle's `impl` is of the `host_class`, and holds an `array`. Those arrays go to
    `call(operation, arrays)`, with the other operands as `as_array` converts them.
    """

    def call_on(operation, tuple operands, out):
        if out is not None:
            return otherwise(operation, operands, out)
        cdef Py_ssize_t position
        cdef tuple arrays = PyTuple_New(len(operands))
        for position in range(len(operands)):
            x = operands[position]
            if not isinstance(x, handle_class):
                array = as_array(x)
            elif type(impl := x.impl) is host_class:
                array = impl.array
            else:
                return otherwise(operation, operands, out)
            Py_INCREF(array)  # the tuple takes over one reference
            PyTuple_SET_ITEM(arrays, position, array)
        result = call(operation, arrays)
        if type(result) is tuple:
            return tuple([wrap(handle_class, host_class, array) for array in result])
        return wrap(handle_class, host_class, result)

    return call_on


cdef object wrap(handle_class, host_class, array):
    impl = allocate(<PyTypeObject*>host_class, 0)
    handle = allocate(<PyTypeObject*>handle_class, 0)
    impl.array, handle.impl = array, impl
    return handle
