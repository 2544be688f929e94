"""explain: run a matrix function, and give an account of what it did."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyadept import linalg
from pyadept.backends.cpu import isa
from pyadept.backends.cpu.executor import kernel_for
from pyadept.core import costs
from pyadept.core.dtypes import Array
from pyadept.core.ladders import Method, check_method
from pyadept.core.operation import Operation, Plan
from pyadept.core.properties import Device, TensorProperties
from pyadept.core.shape import Shape
from pyadept.core.singularity import OnNoValue, OnSingular
from pyadept.definitions.exponential import EXPM
from pyadept.definitions.logarithm import function_operation
from pyadept.definitions.lu import UNCHECKED_LU_FACTOR
from pyadept.definitions.product import MATMUL
from pyadept.definitions.solvers import solve_operation
from pyadept.dispatch.call import call
from pyadept.dispatch.conversion import convert
from pyadept.dispatch.operands import is_torch_tensor, on_one_device
from pyadept.symbolic import Guard, SymFloat, SymScalar
from pyadept.teach.account import Explanation
from pyadept.teach.decisions import read_decisions
from pyadept.teach.exponential import ExpmExplanation, ExpmShapeExplanation
from pyadept.teach.logarithm import LogmExplanation, count_products, read_work
from pyadept.teach.pairing import MatmulExplanation
from pyadept.teach.solving import SolveExplanation
from pyadept.teach.time_bounds import guard_time
from pyadept.tensor import unwrap


def explain(function: Callable[..., Any], /, *operands: Any, **options: Any) -> Any:
    """Call a matrix function, and return its result with an account of what it did and why.

    Parameters
    ----------
    function : expm, matmul, linalg.logm or linalg.solve
    *operands, **options
        The function's own arguments, on the CPU. For `expm`, `t` may be symbolic: the call is
        made at its hint, and leaves guards that bound ``abs(t)``. If any operand is a Shape (of
        float64) or a TensorProperties, nothing is computed, and sizes may be symbolic.

    Returns
    -------
    Explanation
        Its `result` is the function's. It prints as text, and draws itself in a notebook.

    Notes
    -----
    The decisions shown are the compiled kernel's own, from a second run that reports them.
    Ordinary calls record nothing.

    Examples
    --------
    >>> import pyadept as ad
    >>> account = ad.explain(ad.expm, [[0.0, -4.0], [4.0, 0.0]])
    >>> account.norm, account.degree, account.squarings, account.products
    (4.0, 21, 2, 7)

    >>> env = ad.ShapeEnv()
    >>> print(ad.explain(ad.expm, [[0.0, -4.0], [4.0, 0.0]], env.float("t", hint=1.0)).interval)
    [0.841358, 1.68272]

    >>> B, m, k, n = map(env.int, "Bmkn")
    >>> ad.explain(ad.matmul, ad.Shape(B, m, k), ad.Shape(k, n)).operations
    SymInt(2*B*k*m*n)
    """
    explainer = next((known for f, known in _EXPLAINERS if f is function), None)
    if explainer is None:
        raise TypeError(
            "explain takes one of ad.expm, ad.matmul, ad.linalg.logm and ad.linalg.solve, and "
            "then its operands, as in explain(ad.expm, a). "
            f"It got {getattr(function, '__name__', type(function))}."
        )
    bound = inspect.signature(function).bind(*operands, **options)
    bound.apply_defaults()
    account = explainer(**bound.arguments)
    account.guards = _guards_on(bound.args)
    if account.kernel is None:
        account.result = account.shape
    else:
        # This comes last, because `out` may overwrite an operand.
        account.result = function(*map(_at_hint, bound.args), **bound.kwargs)
    return account


def _explain_expm(a: Any, t: Any, method: Method, out: object) -> Explanation:
    check_method(method)
    operands = [a] if t is None else [a, t]
    plan, inputs = _plan(EXPM[method], operands)
    if inputs is None:
        one_product_each = costs.count_slices(plan.results[0])
        return ExpmShapeExplanation(
            name="expm", plan=plan, cost=costs.expm_cost(plan, one_product_each)
        )

    decisions, bounds = read_decisions(inputs, method), None
    if isinstance(t, SymScalar) and t.is_symbolic:
        if not math.isfinite(t.hint):
            raise ValueError(f"A plan needs a finite time, but the hint of {t} is {t.hint}.")
        bounds = guard_time(inputs[0], SymFloat(t), method, decisions)
    return ExpmExplanation(
        name="expm",
        plan=plan,
        cost=costs.expm_cost(plan, int(decisions.products.sum())),
        method=method,
        inputs=[x.copy() for x in inputs],  # for steps(), by when the caller's may have changed
        decisions=decisions,
        bounds=bounds,
        **_machinery(EXPM[method], plan, inputs),
    )


def _explain_logm(a: Any, on_singular: OnNoValue) -> Explanation:
    operation = function_operation("logm", on_singular)
    plan, inputs = _plan(operation, [a])
    work = None if inputs is None else read_work(inputs[0])
    return LogmExplanation(
        name="logm",
        plan=plan,
        cost=costs.expm_cost(plan, count_products(plan, work)),
        work=work,
        **_machinery(operation, plan, inputs),
    )


def _explain_matmul(a: Any, b: Any, out: object) -> Explanation:
    plan, inputs = _plan(MATMUL, [a, b])
    cost = costs.matmul_cost(plan)
    return MatmulExplanation(
        name="matmul", plan=plan, cost=cost, **_machinery(MATMUL, plan, inputs)
    )


def _explain_solve(a: Any, b: Any, on_singular: OnSingular) -> Explanation:
    operation = solve_operation(on_singular)
    plan, inputs = _plan(operation, [a, b])
    cost = costs.solve_cost(plan)
    account = SolveExplanation(
        name="solve", plan=plan, cost=cost, **_machinery(operation, plan, inputs)
    )
    if inputs is not None:
        # The solve keeps no pivots. lu_factor runs the same elimination, given the same type.
        matrices = inputs[0].astype(account.dtype, copy=False)
        factors, account.pivots = call(UNCHECKED_LU_FACTOR, (matrices,))
        account.pivot_values = factors.diagonal(axis1=-2, axis2=-1).copy()
        zeros = np.zeros(factors.shape[-1], account.dtype)
        is_nan = np.isnan(call(solve_operation("nan"), (inputs[0], zeros))).any(axis=-1)
        account.is_singular = is_nan & np.isfinite(inputs[0]).all(axis=(-2, -1))
    return account


_EXPLAINERS: list[tuple[object, Callable[..., Explanation]]] = [
    (linalg.expm, _explain_expm),
    (linalg.logm, _explain_logm),
    (linalg.matmul, _explain_matmul),
    (linalg.solve, _explain_solve),
]


def _plan(operation: Operation, operands: Sequence[object]) -> tuple[Plan, list[Array] | None]:
    """Return the call's plan, and its operands as ndarrays unless one of them has no data."""
    if any(isinstance(x, Shape | TensorProperties) for x in operands):
        return operation.plan([_properties(x) for x in operands]), None
    tensors = on_one_device([_values(x) for x in operands])
    if tensors[0].device != Device.CPU:
        raise ValueError(
            f"explain reports on the CPU's kernels, but the operands are on {tensors[0].device}. "
            "Move them with ad.asarray(x, device='cpu')."
        )
    return operation.plan([x.properties for x in tensors]), [x.to_numpy() for x in tensors]


def _properties(operand: object) -> TensorProperties:
    if isinstance(operand, TensorProperties):
        return operand
    if isinstance(operand, Shape | SymScalar):
        shape = operand if isinstance(operand, Shape) else Shape()
        return TensorProperties(shape, Device.CPU, float)
    return on_one_device([_values(operand)])[0].properties


def _values(operand: Any) -> object:
    """Return an operand's numbers alone. Only the account uses them, so no gradient is lost."""
    if is_torch_tensor(operand):
        return convert(operand.detach().clone())  # sharing would forbid `resize_` ever after
    return unwrap(_at_hint(operand))


def _at_hint(operand: object) -> object:
    """Return a symbolic number's value in this run without a guard, and anything else as it is."""
    return operand.evaluate() if isinstance(operand, SymScalar) else operand


def _machinery(operation: Operation, plan: Plan, inputs: list[Array] | None) -> dict[str, Any]:
    if inputs is None:
        return {}
    kernel = kernel_for(operation, inputs) if plan.results[0].shape.numel else "none"
    return {"kernel": kernel, "instruction_set": isa.NAME}


def _guards_on(operands: Sequence[object]) -> list[Guard]:
    """Return the guards that concern these operands' symbols and no others."""
    shapes = [_properties(x).shape for x in operands if isinstance(x, Shape | TensorProperties)]
    scalars = [*operands, *(size for shape in shapes for size in shape)]
    nodes = [x.node for x in scalars if isinstance(x, SymScalar) and x.node]
    symbols = {symbol for node in nodes for symbol in node.expr.free_symbols}
    envs = dict.fromkeys(node.env for node in nodes)
    return [guard for env in envs for guard in env.guards if guard.expr.free_symbols <= symbols]
