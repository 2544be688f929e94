"""Running products, and the linear recurrences that are their derivatives, as Operations."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from pyadept.backends.cpu.chain import prepare_cumulative_matmul, prepare_recurrence
from pyadept.core.derivative import Gradients, Rule, Value
from pyadept.core.dtypes import promoted
from pyadept.core.errors import shape_mismatch
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.shape import Shape, sizes_agree
from pyadept.core.shape_rules import broadcast_axes, broadcast_shapes, chain_axis
from pyadept.definitions.product import MATMUL


def plan_cumulative_matmul(
    axis: int, side: str, a: TensorProperties, initial: TensorProperties | None = None
) -> Plan:
    """Plan the running products. A chain cannot be cut, so its axis belongs to the core."""
    core_rank = a.shape.rank - chain_axis(a.shape, axis)
    if initial is None:
        stack = Stack.of_matrices(promoted(a.dtype), a.shape)
        return Plan((stack,), (stack,), core_rank)

    # Give the state a chain axis of size 1, in the place where `a` has its own.
    state = _state_as_matrix(a.shape, initial.shape, side)
    names = {"a without its chain axis": a.shape.remove_dim(-core_rank), "initial": state}
    states = Shape(*broadcast_shapes(names, core_rank=2), *state[-2:])
    states = states.add_dim(-core_rank, a.shape[-core_rank])
    state = Shape(*[1] * (core_rank - 1 - state.rank), *state).add_dim(-core_rank)
    shape = states if initial.shape.rank > 1 else states.remove_dim(-1 if side == "left" else -2)
    # `a` keeps its type, since a cast of a whole chain would be far larger than the result.
    dtype = promoted(a.dtype, initial.dtype)
    inputs = Stack.of_matrices(a.dtype, a.shape), Stack(dtype, initial.shape, state)
    return Plan(inputs, (Stack(dtype, shape, states),), core_rank)


def _state_as_matrix(a: Shape, initial: Shape, side: str) -> Shape:
    is_left = side == "left"
    inner_axis = -2 if is_left and initial.rank > 1 else -1
    if initial.rank == 0 or not sizes_agree(initial[inner_axis], a[-1]):
        raise shape_mismatch(
            f"initial must be a vector of {a[-1]} entries, or matrices with that many "
            f"{'rows' if is_left else 'columns'}.",
            [("a", a, -1), ("initial", initial, inner_axis)],
            "It is a vector only when it is 1-D. If it is a stack of vectors, use "
            f"initial[{'..., None' if is_left else '..., None, :'}].",
        )
    return initial.add_dim(1 if is_left else 0) if initial.rank == 1 else initial


def plan_recurrence(a: TensorProperties, u: TensorProperties) -> Plan:
    """Plan states like `u`. The matrices `a` lie between them, so there is one fewer."""
    dtype = promoted(a.dtype, u.dtype)
    shape = Shape(*broadcast_shapes({"a": a.shape, "u": u.shape}, core_rank=3), *u.shape[-3:])
    inputs = Stack.of_matrices(dtype, a.shape), Stack.of_matrices(dtype, u.shape)
    return Plan(inputs, (Stack.of_matrices(dtype, shape),), core_rank=3)


class ChainRule(Rule):
    """What the two rules share. Their chains run along axis −3."""

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return *inputs, *results

    def run_adjoint(self, recurrence: Operation, a: Value, g: Value) -> Value:
        """Run a recurrence with the matrices aᴴ. Conjugating the states spares a copy of `a`."""
        return self.xp.conj(self.run(recurrence, a.mT, self.xp.conj(g)))

    def gradient_for_factors(self, a: Value, s: Value, x: Value) -> Value:
        """Return s·xᴴ in the shape of `a`, summed over the chains that share it.

        Their states become further columns, so that no n×n matrix is made for each chain.
        """
        shared = broadcast_axes(a.shape[:-2], s.shape[:-2])
        order = (*(k for k in range(s.ndim - 1) if k not in shared), *shared, s.ndim - 1)
        shape = (*a.shape[:-1], math.prod([s.shape[k] for k in (*shared, -1)]))
        s, x = (self.xp.reshape(self.xp.permute_dims(y, order), shape) for y in (s, x))
        return self.run(MATMUL, s, self.adjoint(x))


class RunningProductRule(ChainRule):
    """Differentiates x[k] = a[k]·x[k − 1], where x[−1] is the initial state or the identity.

    A change obeys dx[k] = a[k]·dx[k − 1] + da[k]·x[k − 1]. All the gradient that reaches x[k] is
    s[k] = a[k + 1]ᴴ·s[k + 1] + g[k], which runs backwards.
    """

    takes_vectors = True

    def push_forward(self, *tangents: Value) -> Value:
        (a, before), (da, *d_initial) = self._factors_and_states(), self._on_the_left(*tangents)
        u = self.run(MATMUL, da, before)
        if d_initial:
            first = self.run(MATMUL, a[..., :1, :, :], d_initial[0][..., None, :, :])
            u = self.xp.concat([u[..., :1, :, :] + first, u[..., 1:, :, :]], axis=-3)
        return self._on_the_left(self.run(FORWARDS, a[..., 1:, :, :], u))[0]

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a, before), (g,) = self._factors_and_states(), self._on_the_left(*cotangents)
        s = self.run_adjoint(BACKWARDS, a[..., 1:, :, :], g)
        gradients = [None] * len(needed)
        if needed[0]:
            (gradients[0],) = self._on_the_left(self.gradient_for_factors(a, s, before))
        if any(needed[1:]):
            first = self.run(MATMUL, self.adjoint(a[..., :1, :, :]), s[..., :1, :, :])
            (gradients[1],) = self._on_the_left(self.xp.sum(first, axis=-3))  # it may be empty
        return gradients

    def _on_the_left(self, *stacks: Value) -> list[Value]:
        """Cast, and transpose a chain whose factors go on the right, or transpose it back."""
        is_left = self.operation.options["side"] == "left"
        return [x if is_left else x.mT for x in self.cast(*stacks)]

    def _factors_and_states(self) -> tuple[Value, Value]:
        """Return each a[k], and the state x[k − 1] that it multiplies."""
        xp, (a, *initial, x) = self.xp, self._on_the_left(*self.saved)
        first = initial[0] if initial else xp.eye(a.shape[-1], dtype=a.dtype)
        first = xp.broadcast_to(first[..., None, :, :], (*x.shape[:-3], 1, *x.shape[-2:]))
        return a, xp.concat([first, x], axis=-3)[..., :-1, :, :]


class RecurrenceRule(ChainRule):
    """Differentiates x[k + 1] = a[k]·x[k] + u[k + 1], or x[k] = a[k]·x[k + 1] + u[k] backwards."""

    def push_forward(self, *tangents: Value) -> Value:
        xp, (a, _, x), (da, du) = self.xp, self.cast(*self.saved), self.cast(*tangents)
        parts = [xp.zeros_like(x[..., :1, :, :]), self.run(MATMUL, da, self._ends(x)[0])]
        parts = parts[::-1] if self.operation.options["backwards"] else parts
        return self.run(self.operation, a, du + xp.concat(parts, axis=-3))

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a, _, x), (g,) = self.cast(*self.saved), cotangents
        s = self.run_adjoint(FORWARDS if self.operation.options["backwards"] else BACKWARDS, a, g)
        (sources, _), (_, targets) = self._ends(x), self._ends(s)
        return self.gradient_for_factors(a, targets, sources) if needed[0] else None, s

    def _ends(self, x: Value) -> tuple[Value, Value]:
        """Return the states that the factors multiply, and those that the products go to."""
        earlier, later = x[..., :-1, :, :], x[..., 1:, :, :]
        return (later, earlier) if self.operation.options["backwards"] else (earlier, later)


FORWARDS, BACKWARDS = (
    Operation(
        "linear_recurrence",
        plan_recurrence,
        prepare_recurrence,
        options={"backwards": backwards},
        derivative=RecurrenceRule,
        free_axes="none",  # the lengths of `a` and `u` differ, and may be in two classes
    )
    for backwards in (False, True)
)


def _with_chain_innermost(
    axis: int, side: str, call: Callable[..., Value], a: Value, *initial: Value
) -> Value:
    """Move the chain axis to −3, and back afterwards. The other axes keep their order."""
    passed = range(chain_axis(Shape(a.shape), axis) - a.ndim, -3)
    for k in passed:
        a = a.swapaxes(k, k + 1)
    result = call(cumulative_matmul_along(-3, side), (a, *initial))
    is_vector = any(x.ndim == 1 for x in initial)
    for k in reversed(passed):
        result = result.swapaxes(k + is_vector, k + is_vector + 1)
    return result


@lru_cache(maxsize=32)
def cumulative_matmul_along(axis: int, side: str) -> Operation:
    """Return the operation for one axis and side. It takes `a`, and may take an initial state."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}.")
    return Operation(
        "cumulative_matmul",
        partial(plan_cumulative_matmul, axis, side),
        prepare_cumulative_matmul,
        options={"axis": axis, "side": side},
        derivative=RunningProductRule,
        rewrite=None if axis == -3 else partial(_with_chain_innermost, axis, side),
    )
