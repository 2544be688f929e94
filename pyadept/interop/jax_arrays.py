"""Runs an Operation on JAX's CPU arrays, and differentiates it by its Rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.core import Tracer
from jax.interpreters import ad

from pyadept.core.derivative import Framework, Rule, Value
from pyadept.core.dtypes import promoted
from pyadept.core.operation import Operation
from pyadept.core.shape_rules import broadcast_axes
from pyadept.dispatch.call import call
from pyadept.dispatch.operands import host_array
from pyadept.interop.frameworks import (
    missing_derivative,
    one_or_several,
    several,
    with_vectors_as_matrices,
)
from pyadept.interop.jax_linear import APPLY, Linear, jvp_of
from pyadept.interop.jax_primitive import CALL, host_memory, properties_of, unsplit


def call_on(operation: Operation, operands: Sequence[object], out: object = None) -> Any:
    """Return the result, or a tuple of them, as JAX arrays."""
    is_traced = any(isinstance(x, Tracer) for x in operands)
    if out is not None:
        if is_traced or isinstance(out, jax.Array):
            raise TypeError(
                "out= cannot be a JAX array, which is immutable, or take a traced result. "
                "Use the returned array."
            )
        return call(operation, tuple(map(host_memory, operands)), out)

    arrays = [x if isinstance(x, jax.Array) else _constant(x) for x in operands]
    if is_traced:
        arrays = _sharded_alike(arrays)
    if is_traced and operation.rewrite:
        return operation.rewrite(call_on, *arrays)
    run, rule = partial(CALL.bind, operation=operation), operation.derivative
    if is_traced and rule and rule.takes_vectors and any(x.ndim == 1 for x in arrays):
        return one_or_several(with_vectors_as_matrices(run, operation, arrays, properties_of))
    return one_or_several(run(*arrays))


_JAX = Framework(jnp, call_on, jax.lax.stop_gradient)


def _constant(x: object) -> Value:
    """Copy an array-like, in the precision that JAX would give it."""
    array = host_array(x)
    return array.astype(jax.dtypes.canonicalize_dtype(promoted(array.dtype)))


def _sharded_alike(arrays: list[Value]) -> list[Value]:
    """Give the operands' types one sharding, so that gradients go back to the right devices."""
    # Inside shard_map, mark all of them as differing along each mesh axis on which any does.
    varying = [jax.typeof(x).manual_axis_type.varying for x in arrays]
    in_any = frozenset().union(*varying)
    arrays = [
        jax.lax.pcast(x, tuple(in_any - own), to="varying")
        for x, own in zip(arrays, varying, strict=True)
    ]
    return [
        jax.sharding.reshard(x, unsplit(jax.typeof(x))) if any(jax.typeof(x).sharding.spec) else x
        for x in arrays
    ]


def _differentiated(
    inputs: Sequence[Value], tangents: Sequence[Value], *, operation: Operation
) -> Any:
    """Return the results and their changes. JAX derives every other mode from this one."""
    if (in_framework := operation.in_framework) is not None:
        operation.plan([properties_of(x) for x in inputs])  # bad input gets the usual errors
        arrays = [jnp.asarray(x) for x in inputs]
        return jvp_of(lambda *xs: several(in_framework(_JAX, *xs)), arrays, tangents)

    results = CALL.bind(*inputs, operation=operation)
    changes = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results]
    if not any(map(_is_inexact, results)):
        return results, changes
    if operation.derivative is None:
        raise missing_derivative(operation.name, "jax.lax.stop_gradient(x)")

    moving = [not isinstance(dx, ad.Zero) for dx in tangents]
    derivative = _Derivative(operation, _types(inputs), _types(results), moving)
    saved = operation.derivative.save(inputs, results)
    found = APPLY.bind(
        *saved,
        *_chosen(tangents, moving),
        linear=Linear(derivative.push_forward, derivative.transpose, len(saved)),
        results=tuple(zero.aval for zero in _chosen(changes, map(_is_inexact, results))),
    )
    return results, _filled_in(found, map(_is_inexact, results), changes)


def _transposed(cotangents: Sequence[Value], *inputs: Value, operation: Operation) -> Any:
    """Transpose a call that its user has promised to be linear, such as the product in `gmres`."""
    is_linear = [ad.is_undefined_primal(x) for x in inputs]

    def linear_map(*arrays: Value) -> Any:
        return CALL.bind(*_filled_in(arrays, is_linear, inputs), operation=operation)

    # A linear map is its own derivative, at zero as anywhere.
    _, pull_back = jax.vjp(linear_map, *_zeros([x.aval for x in _chosen(inputs, is_linear)]))
    gradients = pull_back([ad.instantiate_zeros(g) for g in cotangents])
    return _filled_in(gradients, is_linear, [None] * len(inputs))


ad.primitive_jvps[CALL] = _differentiated
ad.primitive_transposes[CALL] = _transposed


@dataclass(eq=False, repr=False)
class _Derivative:
    """A Rule as a linear map, from the inputs that are `moving` to the floating-point results."""

    operation: Any
    inputs: list[Value]  #: shapes and types only, as for `results`
    results: list[Value]
    moving: list[bool]

    def push_forward(self, saved: Sequence[Value], tangents: Sequence[Value]) -> list[Value]:
        given = _filled_in(tangents, self.moving, _zeros(self.inputs))
        changes = several(self._rule(saved).changes(*map(jnp.asarray, given)))
        return [
            jnp.broadcast_to(_cast(dx, x), x.shape)
            for dx, x in zip(changes, self.results, strict=True)
            if _is_inexact(x)
        ]

    def transpose(self, saved: Sequence[Value], cotangents: Sequence[Value]) -> list[Value]:
        """A Rule gives the adjoint, which is the transpose between two conjugations."""
        given = _filled_in(cotangents, map(_is_inexact, self.results), _zeros(self.results))
        gradients = self._rule(saved).gradients(self.moving, *map(jnp.conj, given))
        return [
            jnp.zeros(x.shape, x.dtype) if g is None else _cast(_sum_to(jnp.conj(g), x.shape), x)
            for g, x in _chosen(zip(gradients, self.inputs, strict=True), self.moving)
        ]

    def _rule(self, saved: Sequence[Value]) -> Rule:
        arrays, types = [jnp.asarray(x) for x in saved], [x.dtype for x in self.results]
        rule: Rule = self.operation.derivative(_JAX, self.operation, arrays, types)
        return rule


def _is_inexact(x: Value) -> bool:
    return x.dtype.kind in "fc"


def _types(arrays: Sequence[Value]) -> list[Value]:
    return [jax.typeof(x) for x in arrays]


def _zeros(types: Sequence[Value]) -> list[Value]:
    return [jnp.zeros(x.shape, x.dtype) for x in types]


def _chosen(items: Any, flags: Any) -> list[Any]:
    return [item for item, flag in zip(items, flags, strict=True) if flag]


def _filled_in(chosen: Sequence[Value], flags: Any, others: Sequence[Value]) -> list[Value]:
    """Put the chosen items back where the flags are set, among the others."""
    given = iter(chosen)
    return [next(given) if flag else other for flag, other in zip(flags, others, strict=True)]


def _cast(x: Value, like: Value) -> Value:
    return (x if like.dtype.kind == "c" else x.real).astype(like.dtype)


def _sum_to(x: Value, shape: Sequence[int]) -> Value:
    """Sum a gradient over the axes along which its operand was broadcast."""
    axes = broadcast_axes(shape, x.shape)
    return (x.sum(axes) if axes else x).reshape(shape)
