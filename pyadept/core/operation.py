"""Operation and Plan: what a matrix function is, and what one call of it involves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from pyadept.core.derivative import Rule
from pyadept.core.dtypes import DType, check_numeric
from pyadept.core.errors import shape_mismatch
from pyadept.core.properties import TensorProperties
from pyadept.core.shape import Shape


class Stack(NamedTuple):
    """One operand or result, as the kernels see it: a stack of matrices.

    `stacked` differs from the caller's `shape` only by axes of size 1, which turn a vector or a
    number into a matrix. An operand that is not of type `dtype` is cast by the backend.
    """

    dtype: DType
    shape: Shape
    stacked: Shape

    @classmethod
    def of_matrices(cls, dtype: DType, shape: Shape) -> "Stack":
        """Describe an operand that is a stack of matrices already."""
        return cls(dtype, shape, shape)

    @classmethod
    def of_vectors(cls, dtype: DType, shape: Sequence[int]) -> "Stack":
        """Describe a stack of vectors, each of which the kernels see as one row."""
        return cls(dtype, Shape(shape), Shape(shape).add_dim(-2))

    @classmethod
    def of_numbers(cls, dtype: DType, batch: Sequence[int]) -> "Stack":
        """Describe one number for each item, which the kernels see as a 1×1 matrix."""
        return cls(dtype, Shape(batch), Shape(*batch, 1, 1))


class Plan(NamedTuple):
    """The shapes and types of one call. All axes before the last `core_rank` broadcast.

    A call whose results are empty is skipped, unless it `checks_values` and so may still raise.
    """

    inputs: tuple[Stack, ...]
    results: tuple[Stack, ...]
    core_rank: int = 2
    checks_values: bool = False


@dataclass(frozen=True, eq=False)
class Operation:
    """A matrix function with fixed options: its planner, its routines and its derivative.

    Make each one once, since it keeps its routines.
    """

    name: str
    #: Takes each input's TensorProperties, and returns a Plan or raises if they do not fit.
    planner: Callable[..., Plan]
    #: Takes the CPU's Operands and the options, and returns a Routine.
    prepare: Callable[..., Any]
    _: KW_ONLY
    options: Mapping[str, Any] = field(default_factory=dict)
    derivative: type[Rule] | None = None
    #: For an operation with no Rule. Takes a Framework and the inputs, and computes the same
    #: results from functions that the framework can differentiate, such as its own `eigh`.
    in_framework: Callable[..., Any] | None = None
    #: The GPU's function, as "module:name", since CUDA is loaded only when it is used.
    on_cuda: str | None = None
    #: Takes an adapter's `call` and the inputs, and computes this with another operation, whose
    #: batch axes all come first. Only those can be cut into blocks, or mapped over.
    rewrite: Callable[..., Any] | None = None
    allows_longdouble: bool = False
    #: The axes whose sizes its CPU routines take from their arrays, so that one serves many.
    free_axes: Literal["none", "batch", "batch and long sides"] = "batch"

    @cached_property
    def routines(self) -> dict[bytes, Any]:
        """What the CPU's executor has prepared so far, by the operands' layouts."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"routines": {}}  # compiled kernels cannot be sent to a Dask worker

    def plan(self, inputs: Sequence[TensorProperties], out: TensorProperties | None = None) -> Plan:
        """Check the inputs and `out`, and return the plan."""
        for operand in inputs if out is None else [*inputs, out]:
            check_numeric(operand.dtype, self.allows_longdouble)
        plan = self.planner(*inputs)
        if out is not None:
            _check_out(out, plan.results[0])
        return plan


def _check_out(out: TensorProperties, result: Stack) -> None:
    if out.shape != result.shape:
        shared = range(-min(out.shape.rank, result.shape.rank), 0)
        axis = next((k for k in shared if out.shape[k] != result.shape[k]), None)
        raise shape_mismatch(
            "out must have the shape of the result.",
            [
                (name, shape, -shape.rank if axis is None else axis)
                for name, shape in (("result", result.shape), ("out", out.shape))
            ],
            f"Pass an array of shape {tuple(result.shape)}, or leave out unset.",
        )
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(
            f"The result is {result.dtype}, which out cannot hold as {out.dtype} under the "
            f"'same_kind' casting rule. Pass an array of type {result.dtype}."
        )
