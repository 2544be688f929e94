"""Rule: the derivative of an operation, for any framework that differentiates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

#: An array of whichever framework is differentiating.
type Value = Any
type Gradients = Sequence[Value | None]


class Framework(NamedTuple):
    """The functions that a rule may use. They are differentiable, so rules nest to any order."""

    xp: Any  #: functions of the Python array API standard
    call: Callable[..., Any]  #: runs an Operation on a tuple of the framework's arrays
    stop_gradient: Callable[[Value], Value]

    def with_derivative_of(self, formula: Value, value: Value) -> Value:
        """Return `value`, to be differentiated as `formula` is. The two agree but for rounding."""
        zero = self.xp.where(self.xp.isfinite(formula), formula - self.stop_gradient(formula), 0)
        return self.stop_gradient(value) + zero


@dataclass(slots=True)
class Rule(ABC):
    """The derivative of one call, in forward and in reverse mode.

    `saved` holds what `save` chose, unchanged, and `result_types` the dtype of each result.
    Gradients follow PyTorch's convention for complex numbers: Re⟨g, push_forward(dx)⟩ equals
    Re⟨pull_back(g), dx⟩. They may keep broadcast axes, which the framework sums over.
    """

    framework: Framework
    operation: Any
    saved: Sequence[Value]
    result_types: Sequence[Any]

    #: Whether a 1-D input stands for a row or a column. The rule then meets it as a matrix.
    takes_vectors: ClassVar[bool] = False

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        """Choose the inputs and results that the derivative needs."""
        return inputs

    @abstractmethod
    def push_forward(self, *tangents: Value) -> Value:
        """Return the change in the result, or a tuple of them, for a change in each input."""

    @abstractmethod
    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        """Return each input's gradient from the results'. One that is not `needed` may be None."""

    def changes(self, *tangents: Value) -> Value:
        """Run `push_forward` for a framework. A result that is marked as NaN changes by NaN."""
        if self.operation.options.get("on_singular") != "nan":
            return self.push_forward(*tangents)
        marks = self.xp.where(self.xp.isnan(self.saved[-1]), self.saved[-1], 0.0)
        return self.with_stand_ins().push_forward(*tangents) + marks

    def gradients(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        """Run `pull_back` for a framework. A marked result gives NaN only if the loss uses it."""
        if self.operation.options.get("on_singular") != "nan":
            return self.pull_back(needed, *cotangents)
        xp, result, (g,) = self.xp, self.saved[-1], cotangents
        marks = xp.where(xp.isnan(result) & (g != 0), result, 0.0)
        return self.with_stand_ins().pull_back(needed, g + marks)

    def with_stand_ins(self) -> Self:
        """Return this rule, with harmless numbers for the items that on_singular has marked.

        Zero times NaN is NaN, so masking such an item out would not keep it from the gradient of a
        shared operand. A rule with that option saves its result last, and any matrix first.
        """
        xp, (*inputs, result) = self.xp, self.saved
        if inputs:
            a = inputs[0]
            is_marked = self.for_all_items(xp.isnan(self.as_columns(result)), a.shape[:-2])
            inputs[0] = xp.where(is_marked, xp.eye(a.shape[-1], dtype=a.dtype), a)
        return replace(self, saved=[*inputs, xp.where(xp.isnan(result), 1.0, result)])

    def for_all_items(self, flags: Value, batch: Sequence[int]) -> Value:
        """Say of each matrix of an operand whether every entry of the results it serves is set."""
        sizes = (*[1] * (flags.ndim - 2 - len(batch)), *batch, 1, 1)
        axes = tuple(k for k, size in enumerate(sizes) if size == 1)
        return self.xp.reshape(self.xp.all(flags, axis=axes), (*batch, 1, 1))

    def as_columns(self, x: Value) -> Value:
        """Return a result as matrices. A rule whose results may be vectors adds their last axis."""
        return x

    @property
    def xp(self) -> Any:
        """The framework's array functions."""
        return self.framework.xp

    def run(self, operation: object, *operands: Value) -> Value:
        """Run an operation, and return its last result."""
        results = self.framework.call(operation, operands)
        return results[-1] if type(results) is tuple else results

    def cast(self, *arrays: Value) -> list[Value]:
        """Convert arrays to the type of the first result."""
        dtype = self.result_types[0]
        return [x if x.dtype == dtype else self.xp.astype(x, dtype) for x in arrays]

    def is_complex(self, x: Value) -> bool:
        """Say whether an array holds complex numbers."""
        return x.dtype in (self.xp.complex64, self.xp.complex128)

    def adjoint(self, a: Value) -> Value:
        """Return the conjugate transpose of each matrix."""
        return self.xp.conj(a.mT)

    def weighted(self, weight: Value, rate: Value) -> Value:
        """Return weight·rate, where a weight of zero wins over infinity and NaN."""
        return weight * self.xp.where((weight == 0) & ~self.xp.isfinite(rate), 0.0, rate)

    def size_of(self, x: Value) -> Value:
        """Return a positive constant for each matrix, by which to scale it to a sum of 1."""
        xp = self.xp
        size = xp.sum(xp.abs(self.framework.stop_gradient(x)), axis=(-2, -1), keepdims=True)
        limits = xp.finfo(size.dtype)
        return xp.where(size > limits.smallest_normal, xp.clip(size, None, limits.max), 1.0)

    def blocks(self, upper_left: Value, corner: Value, lower_right: Value) -> Value:
        """Return [[upper_left, corner], [0, lower_right]], whose powers follow the product rule."""
        xp = self.xp
        first, corner, last = xp.broadcast_arrays(upper_left, corner, lower_right)
        rows = [first, corner], [xp.zeros_like(first), last]
        return xp.concat([xp.concat(row, axis=-1) for row in rows], axis=-2)


def corner_of(blocks: Value) -> Value:
    """Return the upper right quarter of each matrix."""
    n = blocks.shape[-1] // 2
    return blocks[..., :n, n:]
