"""Functions that rearrange axes. Each gives a new Indexer on the same storage, on any device."""

from functools import lru_cache

from numpy.lib.array_utils import normalize_axis_tuple

from pyadept.core.shape import Shape
from pyadept.core.shape_rules import elementwise_shape
from pyadept.core.view_rules import as_axes, key_for_axes, squeezing_key
from pyadept.ops.numpy_bridge import device_tensor
from pyadept.tensor import Tensor, wrap


def reshape(x: Tensor, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Tensor:
    """Return the elements in a new shape, in which one size may be -1.

    The result is a view if strides allow, and else a copy. `copy` demands or forbids a copy.

    >>> reshape(Tensor([1, 2, 3, 4]), (2, -1)).tolist()
    [[1, 2], [3, 4]]
    """
    return wrap(device_tensor(x).reshape(shape, copy))


def permute_dims(x: Tensor, /, axes: tuple[int, ...]) -> Tensor:
    """Return a view whose `k`-th axis is axis ``axes[k]`` of `x`.

    >>> permute_dims(Tensor([[1, 2, 3]]), (1, 0)).shape
    Shape(3, 1)
    """
    return wrap(device_tensor(x).permute(axes))


def moveaxis(
    x: Tensor, source: int | tuple[int, ...], destination: int | tuple[int, ...], /
) -> Tensor:
    """Return a view with some axes in new positions, and the others in their old order.

    >>> moveaxis(Tensor([[[1, 2, 3]]]), -1, 0).shape
    Shape(3, 1, 1)
    """
    tensor = device_tensor(x)
    return wrap(tensor.permute(_moved(tensor.rank, as_axes(source), as_axes(destination))))


def expand_dims(x: Tensor, /, axis: int | tuple[int, ...] = 0) -> Tensor:
    """Return a view with new axes of size 1, at these positions of the result.

    >>> expand_dims(Tensor([1, 2, 3]), (0, -1)).shape
    Shape(1, 3, 1)
    """
    tensor = device_tensor(x)
    axes = as_axes(axis)
    return wrap(tensor.index(key_for_axes(tensor.rank + len(axes), axes, None)))


def squeeze(x: Tensor, /, axis: int | tuple[int, ...]) -> Tensor:
    """Return a view without these axes, each of which must have size 1.

    >>> squeeze(Tensor([[1, 2, 3]]), 0)
    Tensor([1, 2, 3])
    """
    tensor = device_tensor(x)
    return wrap(tensor.index(squeezing_key(tensor.shape, as_axes(axis))))


def flip(x: Tensor, /, *, axis: int | tuple[int, ...] | None = None) -> Tensor:
    """Return a view that runs backwards along some axes, or all.

    >>> flip(Tensor([1, 2, 3])).indexer
    Indexer(shape=Shape(3), strides=(-1,), offset=2)
    """
    tensor = device_tensor(x)
    axes = tuple(range(tensor.rank)) if axis is None else as_axes(axis)
    return wrap(tensor.index(key_for_axes(tensor.rank, axes, slice(None, None, -1))))


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Return a view of each slice along an axis.

    >>> unstack(Tensor([[1, 2], [3, 4]]), axis=1)
    (Tensor([1, 3]), Tensor([2, 4]))
    """
    moved = moveaxis(x, axis, 0)
    return tuple(moved[k, ...] for k in range(len(moved)))


def broadcast_to(x: Tensor, /, shape: tuple[int, ...]) -> Tensor:
    """Return a view that repeats `x` along new and size-1 axes, by giving them a stride of 0.

    >>> broadcast_to(Tensor([1, 2, 3]), (2, 3)).indexer.strides
    (0, 1)
    """
    return wrap((x.impl if type(x) is Tensor else device_tensor(x)).broadcast_to(shape))


def broadcast_shapes(*shapes: tuple[int, ...]) -> Shape:
    """Return the shape that tensors of these shapes broadcast to.

    >>> broadcast_shapes((5, 1), (3,))
    Shape(5, 3)
    """
    return elementwise_shape(*shapes)


def broadcast_arrays(*arrays: Tensor) -> tuple[Tensor, ...]:
    """Return views of the tensors, all broadcast to one shape.

    >>> broadcast_arrays(Tensor(7), Tensor([1, 2]))
    (Tensor([7, 7]), Tensor([1, 2]))
    """
    tensors = [device_tensor(x) for x in arrays]
    shape = broadcast_shapes(*(tensor.shape for tensor in tensors))
    return tuple(wrap(tensor.broadcast_to(shape)) for tensor in tensors)


@lru_cache  # checking axes costs more than making the view
def _moved(rank: int, source: tuple[int, ...], destination: tuple[int, ...]) -> tuple[int, ...]:
    """Return the order of all the axes after a move."""
    old = normalize_axis_tuple(source, rank, "source")
    new = normalize_axis_tuple(destination, rank, "destination")
    if len(old) != len(new):
        raise ValueError(f"source {source} and destination {destination} must be equally long.")
    order = [axis for axis in range(rank) if axis not in old]
    for position, axis in sorted(zip(new, old, strict=True)):
        order.insert(position, axis)
    return tuple(order)
