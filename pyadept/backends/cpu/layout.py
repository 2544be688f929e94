"""Reading an ndarray's layout in the library's own terms."""

from pyadept.core.dtypes import Array
from pyadept.core.indexer import Indexer
from pyadept.core.properties import Device, TensorProperties
from pyadept.core.shape import Shape


def properties_of(array: Array) -> TensorProperties:
    """Return an ndarray's shape, device and type."""
    return TensorProperties(Shape(array.shape), Device.CPU, array.dtype)


def as_stack(array: Array, stacked: Shape) -> Array:
    """Give an array the axes of size 1 that `stacked` has. Its other sizes stay its own."""
    if array.ndim == len(stacked):
        return array
    sizes = iter([size for size in array.shape if size != 1])
    return array.reshape([1 if size == 1 else next(sizes) for size in stacked])


def has_whole_strides(array: Array) -> bool:
    """Say whether an Indexer can describe the array. A field of a record array may fail this."""
    return all(stride % array.itemsize == 0 for stride in array.strides)


def indexer_of(array: Array, offset: int = 0) -> Indexer:
    """Return the Indexer of an array whose first element is at `offset` in its storage."""
    return Indexer(array.shape, [stride // array.itemsize for stride in array.strides], offset)
