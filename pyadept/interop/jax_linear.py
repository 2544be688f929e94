"""A JAX primitive for a linear map whose transpose is given.

JAX finds a gradient by transposing the forward derivative, one step at a time. It cannot transpose
a kernel. So the whole forward derivative is one step, and the reverse one is its transpose.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from pyadept.core.derivative import Value
from pyadept.interop.jax_primitive import unsplit

#: Takes the arrays that define the map and those that it acts on, and returns a list of arrays.
type Map = Callable[[Sequence[Value], Sequence[Value]], list[Value]]


@dataclass(frozen=True)
class Linear:
    """A linear map and its transpose, which both depend on `n_fixed` arrays."""

    forward: Map
    transpose: Map
    n_fixed: int

    def __call__(self, *arrays: Value) -> list[Value]:
        """Apply the map. The fixed arrays come first."""
        return self.forward(arrays[: self.n_fixed], arrays[self.n_fixed :])


#: Its parameters are the `linear` map, and the abstract values of its `results`.
APPLY = Primitive("pyadept_linear")
APPLY.multiple_results = True


def _apply(*arrays: Value, linear: Linear, results: object) -> list[Value]:
    return linear(*arrays)


def _transposed(
    cotangents: Sequence[Value], *arrays: Value, linear: Linear, results: object
) -> Any:
    fixed, inputs = arrays[: linear.n_fixed], arrays[linear.n_fixed :]
    gradients = linear.transpose(fixed, [ad.instantiate_zeros(g) for g in cotangents])
    return [None] * len(fixed) + [
        g if ad.is_undefined_primal(x) else None for x, g in zip(inputs, gradients, strict=True)
    ]


def _differentiated(
    arrays: Sequence[Value], tangents: Sequence[Value], *, linear: Linear, results: object
) -> Any:
    return jvp_of(linear, arrays, tangents)


def jvp_of(function: Callable[..., Any], arrays: Sequence[Value], tangents: Sequence[Value]) -> Any:
    """Return a function's results and their changes. An array whose tangent is Zero is constant."""
    moving = [k for k, dx in enumerate(tangents) if not isinstance(dx, ad.Zero)]

    def of_moving(*values: Value) -> list[Value]:
        given = dict(zip(moving, values, strict=True))
        return list(function(*[given.get(k, x) for k, x in enumerate(arrays)]))

    return jax.jvp(of_moving, [arrays[k] for k in moving], [tangents[k] for k in moving])


def _mapped(
    arrays: Sequence[Value], axes: Sequence[int | None], *, linear: Linear, results: Sequence[Value]
) -> Any:
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    n = linear.n_fixed
    inputs = [batching.bdim_at_front(x, k, size) for x, k in zip(arrays[n:], axes[n:], strict=True)]
    forward, transpose = (_over_axes(f, axes[:n]) for f in (linear.forward, linear.transpose))
    stacks = tuple(x.update((size, *x.shape), sharding=unsplit(x)) for x in results)
    outputs = APPLY.bind(*arrays[:n], *inputs, linear=Linear(forward, transpose, n), results=stacks)
    return outputs, [0] * len(outputs)


def _over_axes(function: Map, fixed_axes: Sequence[int | None]) -> Map:
    return lambda fixed, inputs: jax.vmap(function, (list(fixed_axes), 0))(list(fixed), inputs)


APPLY.def_impl(_apply)
APPLY.def_abstract_eval(lambda *_, linear, results: results)
mlir.register_lowering(APPLY, mlir.lower_fun(_apply))
ad.primitive_transposes[APPLY] = _transposed
ad.primitive_jvps[APPLY] = _differentiated
batching.primitive_batchers[APPLY] = _mapped
