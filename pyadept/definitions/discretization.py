"""Sampling a linear system, and the gradient of its noise, as Operations."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from pyadept.backends.cpu.discretization import (
    prepare_discretize,
    prepare_noise_adjoint,
    prepare_sparse_product,
    prepare_transition_adjoint,
)
from pyadept.core.derivative import Gradients, Rule, Value, corner_of
from pyadept.core.dtypes import floating, real_part
from pyadept.core.errors import shape_mismatch
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.shape import Shape, sizes_agree
from pyadept.core.shape_rules import broadcast_shapes, solve_shapes, square_size
from pyadept.definitions.exponential import AdjointRule
from pyadept.definitions.product import MatmulRule, plan_matmul


def plan_discretize(
    names: Sequence[str], a: TensorProperties, dt: TensorProperties, *others: TensorProperties
) -> Plan:
    """Plan a result for `a` and for each other matrix, "b" or "q". All get the whole batch."""
    if dt.dtype.kind == "c":
        raise TypeError(f"dt must be real, not {dt.dtype}. For exp(t·a) alone, use expm(a, t).")
    n, dtype = square_size("a", a.shape), floating(a.dtype, *(x.dtype for x in others))
    stacks = {"a": Stack.of_matrices(dtype, a.shape)}
    for name, other in zip(names, others, strict=True):
        shape = stacked = other.shape
        if name == "b":
            stacked = solve_shapes(a.shape, shape).b
        elif not sizes_agree(square_size("q", shape), n):
            raise shape_mismatch(
                "q must have the size of a.",
                [("a", a.shape, -1), ("q", shape, -1)],
                "If the noise enters through a matrix g, pass g @ q @ g.mT.",
            )
        stacks[name] = Stack(dtype, shape, stacked)

    batches = {f"batch axes of {name}": Shape(x.stacked[:-2]) for name, x in stacks.items()}
    batch = broadcast_shapes(batches | {"dt": dt.shape})
    matrices, *rest = stacks.values()
    return Plan(
        inputs=(matrices, Stack.of_numbers(real_part(dtype), dt.shape), *rest),
        results=tuple(
            Stack(dtype, Shape(*batch, *x.shape[-2:]), Shape(*batch, *x.stacked[-2:]))
            for x in stacks.values()
        ),
    )


def plan_adjoint(n_gradients: int, *inputs: TensorProperties) -> Plan:
    """Plan the gradients for the first inputs, which are dt·a and perhaps dt·q.

    Then come a result's gradient, and a and dt as constants. A system that is redone is too
    sensitive for their product to be rounded.
    """
    *matrices, dt = inputs
    dtype = floating(*(x.dtype for x in matrices))
    shapes = {f"matrix {k}": x.shape for k, x in enumerate(matrices)}
    shape = Shape(*broadcast_shapes(shapes, core_rank=2), *matrices[0].shape[-2:])
    stacks = [Stack.of_matrices(dtype, x.shape) for x in matrices]
    times = Stack.of_numbers(real_part(dtype), dt.shape)
    return Plan((*stacks, times), (Stack.of_matrices(dtype, shape),) * n_gradients)


class SystemRule(Rule):
    """What the two rules share. Both differentiate by sampling a system of twice the size.

    If x' = a·x + b·u + w, then a small change in a, b and w changes x by a dx with
    dx' = a·dx + da·x + db·u + dw. So the state (dx, x) has the matrix [[a, da], [0, a]], and the
    noise changes by the covariance of dx with x, plus its adjoint.
    """

    def divisor_for(self, change: Value) -> Value:
        """Return what to divide a block by, lest it add doublings. The results are linear in it."""
        return self.xp.clip(self.size_of(change), 1.0, None)

    def noise_blocks(self, q: Value, dq: Value) -> Value:
        """Return the noise for (dx, x). Only its Hermitian part counts, which halves dq."""
        return self.blocks(self.xp.zeros_like(q), dq, q)

    def plus_adjoint(self, x: Value) -> Value:
        """Return x + xᴴ."""
        return x + self.adjoint(x)


class DiscretizeRule(SystemRule):
    """Differentiates the transition f, and the input matrix and the noise if there are any."""

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return *inputs, results[0]

    def push_forward(self, *tangents: Value) -> Value:
        (a, t, b, q), (da, dt, db, dq) = self._named(self.saved), self._named(tangents)
        n, size = a.shape[-1], self.divisor_for(t * da)
        pair = [self.blocks(a, da / size, a), self.saved[1]]
        if b is not None:
            pair.append(self.xp.concat(self.xp.broadcast_arrays(db / size, b), axis=-2))
        if q is not None:
            pair.append(self.noise_blocks(q, dq / size))
        results = self.framework.call(self.operation, tuple(pair))
        results = results if type(results) is tuple else (results,)

        changes = [corner_of(results[0])]
        if b is not None:
            changes.append(results[1][..., :n, :])
        if q is not None:
            changes.append(self.plus_adjoint(corner_of(results[-1])))
        pairs = zip(changes, self._rates(), strict=True)
        totals = [size * x + self.weighted(dt, rate) for x, rate in pairs]
        return tuple(totals) if len(totals) > 1 else totals[0]

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        xp, (a, t, b, q) = self.xp, self._named(self.saved)
        for_a = for_b = for_q = for_dt = None
        if b is not None and (needed[0] or needed[2]):
            for_a, for_b = self._pull_back_hold(a, t, b, *cotangents[:2])
        elif needed[0]:
            for_a = self._run_adjoint(TRANSITION_ADJOINT, a, t, cotangents[0])
        if q is not None and (needed[0] or needed[-1]):
            # A step of t is a step of 1 with t·a and t·q.
            more, for_q = self._run_adjoint(NOISE_ADJOINT, a, t, t * q, cotangents[-1])
            for_a, for_q = for_a + more if needed[0] else None, t * for_q
        if needed[1]:
            pairs = zip(self._rates(), cotangents, strict=True)
            for_dt = sum(
                xp.sum(self.weighted(g, xp.conj(rate)), axis=(-2, -1)) for rate, g in pairs
            )
        others = [for_x for x, for_x in ((b, for_b), (q, for_q)) if x is not None]
        return t * for_a if needed[0] else None, for_dt, *others

    def _run_adjoint(self, operation: Operation, a: Value, t: Value, *others: Value) -> Value:
        constants = map(self.framework.stop_gradient, (a, self.saved[1]))
        return self.framework.call(operation, (t * a, *others, *constants))

    def _pull_back_hold(
        self, a: Value, t: Value, b: Value, g_a: Value, g_b: Value
    ) -> tuple[Value, Value]:
        """Return the gradients for t·a and b, from those for the top of exp(t·[[a, b], [0, 0]])."""
        xp, n, size = self.xp, a.shape[-1], self.divisor_for(t * b)

        def over_zeros(left: Value, right: Value) -> Value:
            top = xp.concat([xp.broadcast_to(left, g_a.shape), right], axis=-1)
            zeros = xp.zeros((*top.shape[:-2], b.shape[-1], top.shape[-1]), dtype=top.dtype)
            return xp.concat([top, zeros], axis=-2)

        matrix = over_zeros(a, xp.broadcast_to(b / size, g_b.shape))
        gradient = self._run_adjoint(TRANSITION_ADJOINT, matrix, t, over_zeros(g_a, g_b * size))
        return gradient[..., :n, :n], gradient[..., :n, n:] * (t / size)

    def _rates(self) -> list[Value]:
        """Return each result's derivative in dt: a·f, f·b and f·q·fᴴ."""
        (a, _, b, q), f = self._named(self.saved), self.saved[-1]
        times = partial(self.run, SPARSE_PRODUCT)
        rates = [times(a, f)]
        if b is not None:
            rates.append(times(f, b))
        if q is not None:
            rates.append(self.plus_adjoint(times(times(f, q), self.adjoint(f))) / 2)
        return rates

    def _named(self, values: Sequence[Value]) -> tuple[Value, Value, Value, Value]:
        """Return a, dt as 1×1 matrices, b and q, with None for those that the call lacks."""
        (a, dt, *rest), options = self.cast(*values), self.operation.options
        b = rest.pop(0) if options["has_input"] else None
        return a, dt[..., None, None], b, rest[0] if options["has_noise"] else None


class NoiseAdjointRule(SystemRule):
    """Differentiates the gradient of ⟨g, noise(a, q)⟩.

    Second derivatives commute. So the gradient's change in a direction is the gradient of the
    noise's change in that direction, and the same formula serves forward and reverse mode.
    """

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return inputs[:3]

    def push_forward(self, *tangents: Value) -> Value:
        return self._gradient_of_change(*self.cast(*tangents[:3]))

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a, q, g), (da, dq), for_g = self.cast(*self.saved), cotangents, None
        if needed[2]:
            size = self.divisor_for(da)
            pair = self.blocks(a, da / size, a), 1.0, self.noise_blocks(q, dq / size)
            noise = self.run(discretization(False, True), *pair)
            for_g = size * self.plus_adjoint(corner_of(noise))
        return *self._gradient_of_change(da, dq, self.xp.zeros_like(g)), for_g, None, None

    def _gradient_of_change(self, da: Value, dq: Value, dg: Value) -> tuple[Value, Value]:
        (a, q, g), size = self.cast(*self.saved), self.divisor_for(da)
        n, weights = a.shape[-1], self.noise_blocks(dg, size * self.plus_adjoint(g))
        larger, noise = self.blocks(a, da / size, a), self.noise_blocks(q, dq / size)
        operands = larger, noise, weights, self.framework.stop_gradient(larger), 1.0
        for_a, for_q = self.framework.call(NOISE_ADJOINT, operands)
        return for_a[..., :n, :n] + for_a[..., n:, n:], for_q[..., n:, n:]


class TransitionAdjointRule(AdjointRule):
    """Differentiates the exponential's adjoint, which here has two constants beside it."""

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return inputs[:2]

    def push_forward(self, *tangents: Value) -> Value:
        return super().push_forward(*tangents[:2])

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        return *super().pull_back(needed, *cotangents), None, None


SPARSE_PRODUCT = Operation(
    "sparse_product", plan_matmul, prepare_sparse_product, derivative=MatmulRule
)
NOISE_ADJOINT = Operation(
    "noise_adjoint", partial(plan_adjoint, 2), prepare_noise_adjoint, derivative=NoiseAdjointRule
)
TRANSITION_ADJOINT = Operation(
    "transition_adjoint",
    partial(plan_adjoint, 1),
    prepare_transition_adjoint,
    derivative=TransitionAdjointRule,
)


def _with_b_as_matrix(
    has_noise: bool, call: Callable[..., Value], a: Value, dt: Value, b: Value, *q: Value
) -> Value:
    operation = discretization(True, has_noise, takes_vector=False)
    if b.ndim != 1:
        return call(operation, (a, dt, b, *q))
    a_d, b_d, *q_d = call(operation, (a, dt, b[:, None], *q))
    return a_d, b_d[..., 0], *q_d


@cache
def discretization(has_input: bool, has_noise: bool, takes_vector: bool = True) -> Operation:
    """Return the operation on a and dt, then b if it `has_input`, then q if it `has_noise`."""
    return Operation(
        "discretize" if takes_vector else "discretize_matrices",
        partial(plan_discretize, "b" * has_input + "q" * has_noise),
        prepare_discretize,
        options={"has_input": has_input, "has_noise": has_noise},
        derivative=DiscretizeRule,
        rewrite=partial(_with_b_as_matrix, has_noise) if has_input and takes_vector else None,
    )
