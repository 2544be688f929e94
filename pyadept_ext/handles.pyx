"""Takes ndarrays out of Tensors and puts results in. In Python that outlasts a small product."""

from cpython.object cimport PyTypeObject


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
        cdef list arrays = list(operands)
        for position in range(len(operands)):
            x = operands[position]
            if not isinstance(x, handle_class):
                arrays[position] = as_array(x)
            elif type(impl := x.impl) is host_class:
                arrays[position] = impl.array
            else:
                return otherwise(operation, operands, out)
        result = call(operation, tuple(arrays))
        if type(result) is tuple:
            return tuple([wrap(handle_class, host_class, array) for array in result])
        return wrap(handle_class, host_class, result)

    return call_on


cdef object wrap(handle_class, host_class, array):
    impl = allocate(<PyTypeObject*>host_class, 0)
    handle = allocate(<PyTypeObject*>handle_class, 0)
    impl.array, handle.impl = array, impl
    return handle
