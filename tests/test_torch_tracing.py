"""The matrix functions as PyTorch operators. The oracle is the same call on ordinary tensors."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, jacobian
from torch.fx.experimental.proxy_tensor import make_fx
from torch.jit._trace import trace  # what torch.onnx.export(dynamo=False) records with
from torch.testing import assert_close

import pyadept as ad
from pyadept import linalg
from pyadept.interop.names import find_defined, name_of, operation_named
from tests.framework_cases import case_of, has_rule, operands_of, results_of
from tests.operations import OPERATIONS, rows_with
from tests.processes import run

# PyTorch warns about parts of itself that it uses.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch",
    "ignore:bitcount",
    "ignore:The .grad attribute",
    "ignore:.*get_attr",
    "ignore:Skipping serialization",
)

every_row = pytest.mark.parametrize("name", OPERATIONS)
differentiable = pytest.mark.parametrize("name", rows_with(has_derivative=True))


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def tensors(arrays, grad=False):
    return [torch.from_numpy(x).requires_grad_(grad and x.dtype.kind in "fc") for x in arrays]


def with_gradients(results, inputs):
    """The results, and the gradients of a loss that does not depend on a vector's sign."""
    tracked = [x for x in inputs if x.requires_grad]
    if not tracked:
        return results
    loss = sum((x.abs() + 1).log().sum() for x in results)
    return results, torch.autograd.grad(loss, tracked, allow_unused=True, materialize_grads=True)


def calls_in(graph):
    """Each call of one of our operators, with its arguments."""
    return [(x.target, x.args) for x in graph.nodes if str(x.target).startswith("pyadept.")]


class Calls(torch.utils._python_dispatch.TorchDispatchMode):
    """Collects the calls of our operators."""

    def __init__(self):
        super().__init__()
        self.seen = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "pyadept":
            self.seen[args[0]] = args[1]
        return operator(*args, **kwargs or {})


@every_row
def test_the_operators_pass_opcheck(rng, name):
    with Calls() as calls:
        results_of(name, *tensors(operands_of(name, rng)))
    for operation, operands in calls.seen.items():
        tracks = operation_named(operation).derivative is not None
        operands = [x.clone().requires_grad_(tracks and x.is_floating_point()) for x in operands]
        torch.library.opcheck(torch.ops.pyadept.call, (operation, operands))
        assert name_of(find_defined(operation)) == operation  # as a new process would look for it


@every_row
def test_one_compilation_serves_every_size(rng, name):
    compilations = []

    def backend(graph, examples):
        compilations.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, examples)

    function = partial(results_of, name)
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for count, m, n, k in [(5, 4, 3, 2), (9, 8, 6, 3)]:
        arrays = operands_of(name, rng, batches=[(count,)], m=m, n=n, k=k)
        inputs = tensors(arrays, OPERATIONS[name].has_derivative)
        assert_close(
            with_gradients(compiled(*inputs), inputs), with_gradients(function(*inputs), inputs)
        )
    if has_rule(name) or not inputs[0].requires_grad:  # else it is up to PyTorch's own functions
        assert len(compilations) == 1


@every_row
def test_meta_tensors_get_the_shapes_and_types(rng, name):
    inputs = tensors(operands_of(name, rng, "c8"))
    on_meta = [x.to("meta").requires_grad_(x.is_complex() and has_rule(name)) for x in inputs]
    shadows = results_of(name, *on_meta)
    with_gradients(shadows, on_meta)
    assert all(x.is_meta for x in shadows)
    assert [(x.shape, x.dtype) for x in shadows] == [
        (x.shape, x.dtype) for x in results_of(name, *inputs)
    ]


@every_row
def test_vmap_runs_the_kernels(rng, name):
    items = [tensors(operands_of(name, rng)) for _ in range(3)]
    mapped = torch.func.vmap(partial(results_of, name))(*map(torch.stack, zip(*items, strict=True)))
    for k, inputs in enumerate(items):
        assert_close(tuple(x[k] for x in mapped), results_of(name, *inputs))


@differentiable
@pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
def test_vectorized_jacobians(rng, name, strategy):
    case = case_of(name, rng, batches=[()])
    inputs = tuple(tensors(case.inputs))
    assert_close(jacobian(case, inputs, vectorize=True, strategy=strategy), jacobian(case, inputs))


def test_a_vectorized_jacobian_has_a_gradient(rng):
    def loss(a):
        return ad.expm(a, 1j).abs().square().sum() + linalg.solve(a, a[0]).sum()

    (a,) = tensors([rng.standard_normal((2, 2))], grad=True)
    assert_close(hessian(loss, a, vectorize=True), hessian(loss, a))
    slow, fast = (jacobian(ad.expm, a, True, vectorize=choice).sum() for choice in (False, True))
    assert_close(torch.autograd.grad(fast, a), torch.autograd.grad(slow, a))


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.drift = torch.nn.Parameter(torch.tensor([[-1.0, 2], [0.5, -3]], dtype=torch.float64))

    def forward(self, t):
        steps = linalg.cumulative_matmul(ad.expm(self.drift, t), axis=0, side="right")
        return linalg.solve(steps, np.ones(2), on_singular="nan")


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    model, t = Model(), torch.linspace(0.1, 0.2, 7)
    program = torch.export.export(
        model, (t[:3].clone(),), dynamic_shapes=[{0: torch.export.Dim("count")}], strict=strict
    )
    assert len(calls_in(program.graph)) == 3
    exported = program.module()
    assert_close(
        with_gradients([exported(t)], exported.parameters()),
        with_gradients([model(t)], model.parameters()),
    )
    assert_close(torch.func.jacrev(exported)(t), torch.func.jacrev(model)(t))


@pytest.mark.parametrize("imports", ["import pyadept, torch", "import torch; import pyadept"])
def test_a_new_process_can_start_with_a_saved_program_or_a_compilation(tmp_path, imports):
    t, path = torch.tensor([0.1, 0.2, 0.3]), tmp_path / "model.pt2"
    torch.export.save(torch.export.export(Model(), (t,)), path)
    printed = run(f"""
        {imports}
        import warnings; warnings.simplefilter("ignore")
        t = torch.tensor([0.1, 0.2, 0.3])
        print(torch.export.load("{path}").module()(t).tolist())
        compiled = torch.compile(lambda a: pyadept.expm(a), fullgraph=True, backend="eager")
        assert torch.allclose(compiled(t.diag()), t.exp().diag())
    """)
    assert printed == str(Model()(t).tolist())


def test_the_default_backend(rng):
    def loss(a, b, t):
        exponential, derivative = linalg.expm_frechet(a.mT, ad.expm(a, t))
        return linalg.solve(exponential, ad.matmul(derivative, b)[0]).square().sum()

    compiled = torch.compile(loss, fullgraph=True, dynamic=True)
    for count, n, t in [(5, 3, 0.5), (7, 4, 0.25)]:
        inputs = tensors([rng.standard_normal((count, n, n)), rng.standard_normal(n)], grad=True)
        assert_close(
            with_gradients([compiled(*inputs, t)], inputs),
            with_gradients([loss(*inputs, t)], inputs),
        )


compile_whole = partial(torch.compile, fullgraph=True, dynamic=True, backend="aot_eager")


@pytest.mark.parametrize("name", ["expm", "solve", "lstsq"])
def test_a_public_function_compiles_by_itself(rng, name):
    function, inputs = OPERATIONS[name].function, tensors(operands_of(name, rng))
    assert_close(compile_whole(function)(*inputs), function(*inputs))


def test_compiled_code_keeps_a_tangent(rng):
    def tangent(a, e):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(a, e)
            return forward_ad.unpack_dual(dual + ad.expm(dual)).tangent

    a, e = (torch.tensor(x) for x in rng.standard_normal((2, 3, 3)))
    assert_close(compile_whole(tangent, dynamic=False)(a, e), e + linalg.expm_frechet(a, e)[1])


@pytest.mark.parametrize(
    "function",
    [
        lambda a: ad.expm([[0.0, 1.0], [2.0, 0.0]], a[0]),
        lambda a: ad.expm(a, -0.5j),
        lambda a: ad.expm(a, [1 / len(a), len(a)]),
        lambda a: ad.expm(a=a, method="bbc"),
        lambda a: ad.expm(a[:0, :0]),
        lambda a: ad.expm(a, out=torch.empty_like(a).mT),
        lambda a: linalg.lstsq(a, a[0], rcond=0.5).rank,
        lambda a: linalg.lu_solve(linalg.lu_factor(a), a[0]),
        torch.func.vmap(lambda row: ad.matmul(row, row)),
        torch.func.grad(lambda a: ad.expm(a).square().sum()),
        torch.func.hessian(lambda a: ad.expm(a).square().sum()),
    ],
)
def test_every_form_of_call_compiles(rng, function):
    (a,) = tensors([rng.standard_normal((3, 3))])
    assert_close(compile_whole(function)(a), function(a))


def test_a_size_that_depends_on_the_data():
    def function(a):
        return ad.expm(a[a[:, 0, 0] > 0])

    a = torch.arange(-12.0, 12).reshape(6, 2, 2) / 10
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_close(compile_whole(function)(a), function(a))


def test_other_kinds_stay_what_they_are_in_compiled_code():
    def function(a, b):
        return ad.expm(a), ad.expm(b)

    results = torch.compile(function, backend="eager")(np.eye(2), ad.eye(2))
    assert list(map(type, results)) == [np.ndarray, ad.Tensor]


def test_a_norm_s_order_may_be_a_numpy_integer():
    x = torch.empty(5, 2, 2, device="meta")
    assert ad.linalg.matrix_norm(x, ord=np.int64(-1)).shape == (5,)


def test_errors_reach_the_caller():
    solve = compile_whole(lambda a: linalg.solve(a, a))
    with pytest.raises(linalg.SingularMatrixError):
        solve(torch.ones(2, 2))
    with pytest.raises(Exception, match="must be square"):
        solve(torch.ones(2, 3))


def test_only_the_first_gpu_is_taken_and_only_by_its_kernels():
    with torch._subclasses.FakeTensorMode():
        first, second = (torch.empty(2, 2, device=name) for name in ("cuda:0", "cuda:1"))
        assert ad.expm(first).device == first.device
        with pytest.raises(TypeError, match="is on cuda:1"):
            ad.expm(second)
        with pytest.raises(ValueError, match="different devices, cpu and cuda:0"):
            ad.matmul(first, torch.empty(2, 2))
        with pytest.raises(NotImplementedError, match=r"logm has no CUDA kernel.* x.cpu\(\)"):
            linalg.logm(first)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:`torch.jit.trace")
@pytest.mark.parametrize("record", [trace, lambda function, a: make_fx(function)(a)])
def test_tracers_record_the_call_and_not_its_result(rng, record):
    a, b = tensors(rng.standard_normal((2, 3, 3)))
    assert_close(record(lambda a: ad.expm(a), a)(b), ad.expm(b))


def test_linearize(rng):
    a, e = tensors(rng.standard_normal((2, 3, 3)))
    assert_close(torch.func.linearize(ad.expm, a)[1](e), linalg.expm_frechet(a, e)[1])
