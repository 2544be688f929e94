"""PyTorch's CUDA tensors as operands."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyadept as ad
from pyadept import linalg
from pyadept.definitions.exponential import EXPM_FRECHET
from tests.cuda.fixtures import needs_hardware

torch = pytest.importorskip("torch")

FUNCTIONS = {
    "expm": lambda a, b: ad.expm(a),
    "expm at a number": lambda a, b: ad.expm(a, 0.5),
    "expm at times": lambda a, b: ad.expm(a, b[:, 0, 0]),
    "expm_frechet": lambda a, b: linalg.expm_frechet(a, b)[1],
    "expm_adjoint": linalg.expm_adjoint,
    "matmul": ad.matmul,
    "matmul by an ndarray": lambda a, b: ad.matmul(a, np.ones(3)),
    "solve": linalg.solve,
    "solve with marks": lambda a, b: linalg.solve(a, b[0, 0], on_singular="nan"),
    "inv": lambda a, b: linalg.inv(a),
}


def operands(dtype, device="cuda", shape=(2, 3, 3)):
    a, b = torch.randn(2, *shape, dtype=dtype, generator=torch.Generator().manual_seed(1))
    return (a / 2 + 2 * torch.eye(shape[-1])).to(device), b.to(device)


def test_the_kernels_read_and_write_pytorchs_memory(stand_in):
    """The stand-in's kernels run on the host, so they can be given CPU tensors."""
    from pyadept.interop.torch_cuda import compute

    a, e = operands(torch.float64, "cpu")
    a, e = a[1].mT, e.float().expand(4, 2, 3, 3)
    results = compute(EXPM_FRECHET, [a, e])
    torch.testing.assert_close(results, linalg.expm_frechet(a, e))
    results[0].resize_(100)  # which PyTorch allows only for its own memory


@needs_hardware
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_agree_with_the_cpu(cuda, name, dtype):
    a, b = operands(dtype)
    result = FUNCTIONS[name](a.mH, b)
    assert result.device == a.device
    expected = FUNCTIONS[name](a.mH.cpu(), b.cpu())
    torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=tolerance(expected))


def tolerance(expected):
    return 100 * torch.finfo(expected.dtype).eps * float(expected.abs().max())


@needs_hardware
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_derivatives_agree_with_differences(cuda, name, dtype):
    inputs = [x.requires_grad_() for x in operands(dtype)]
    checks = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(FUNCTIONS[name], inputs, check_forward_ad=True, **checks)
    assert torch.autograd.gradgradcheck(FUNCTIONS[name], inputs, **checks)


@needs_hardware
def test_transforms_and_the_compiler(cuda):
    def loss(expm):
        return lambda a: expm(a).square().sum()

    a, _ = operands(torch.float64)
    expected = torch.func.grad(loss(torch.linalg.matrix_exp))(a)
    torch.testing.assert_close(torch.func.vmap(torch.func.grad(loss(ad.expm)))(a), expected)
    compiled = torch.compile(loss(ad.expm), backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(torch.autograd.grad(compiled(a.requires_grad_()), a)[0], expected)


@needs_hardware
def test_another_stream_keeps_its_order(cuda):
    with torch.cuda.stream(torch.cuda.Stream()):
        a = torch.zeros(200_000, 8, 8, device="cuda")
        for _ in range(100):  # still queued when the call is made
            a += 0.0078125
        last = ad.expm(a)[-1].cpu().numpy()
    np.testing.assert_allclose(last, np.eye(8) + np.expm1(8 * 0.78125) / 8, rtol=1e-5)


@needs_hardware
def test_out_half_precision_and_no_matrices(cuda):
    a, out = operands(torch.float32)
    assert ad.expm(a, out=out) is out
    assert_array_equal(out.cpu(), ad.expm(a).cpu())
    assert_array_equal(ad.expm(a.half()).cpu(), ad.expm(a.half().float()).cpu())
    assert ad.expm(a[:0]).shape == (0, 3, 3)


@needs_hardware
def test_refusals(cuda):
    a, _ = operands(torch.float32)
    with pytest.raises(linalg.SingularMatrixError):
        linalg.inv(a * 0)
    for x in (a, a.clone().requires_grad_()):
        with pytest.raises(NotImplementedError, match="eigh has no CUDA kernel"):
            linalg.eigh(x)
    with pytest.raises(ValueError, match="different devices"):
        ad.expm(a, out=a.cpu())
    with pytest.raises(RuntimeError, match="cannot capture"):  # noqa: SIM117
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            ad.expm(a + 1)
