"""The exponential's derivative: the host's side of expm_derivative.cu."""

from pyadept.backends.cuda.array import DeviceArray
from pyadept.backends.cuda.exponential import expm
from pyadept.backends.cuda.launch import Grid, Walk, launch
from pyadept.backends.cuda.source import Module
from pyadept.core.dtypes import real_part


def expm_frechet(
    a: DeviceArray, e: DeviceArray, exponential: DeviceArray, derivative: DeviceArray
) -> None:
    """Write exp(a) and L(a, e)."""
    expm(a, exponential, method="sastre")
    _differentiate(a, e, derivative, conjugates=False)


def frechet_at_times(
    a: DeviceArray, t: DeviceArray, e: DeviceArray, exponential: DeviceArray, result: DeviceArray
) -> None:
    """Write exp(t·a) and L(t·a, t·e)."""
    expm(a, t, exponential, method="sastre")
    _differentiate(a, e, result, t, conjugates=False)


def expm_adjoint(a: DeviceArray, g: DeviceArray, derivative: DeviceArray) -> None:
    """Write L(aᴴ, g)."""
    _differentiate(a.view(a.indexer.mT), g, derivative, conjugates=True)


def _differentiate(
    a: DeviceArray, e: DeviceArray, result: DeviceArray, *times: DeviceArray, conjugates: bool
) -> None:
    *batch, n, _ = result.shape
    blocks, exponential = (DeviceArray.empty((*batch, 2 * n, 2 * n), a.dtype) for _ in range(2))
    row_sizes = DeviceArray.empty((*batch, n), real_part(a.dtype))

    def run(kernel: str, n_threads: int, doubled: DeviceArray) -> None:
        words = [*Walk.over(a, e, doubled, result).words, n, conjugates, row_sizes.address]
        launch(Module("expm_derivative", a.dtype), kernel, Grid.of_threads(n_threads), words)

    if result.shape.numel:
        run("measure_rows", row_sizes.shape.numel, blocks)
        run("form_blocks", result.shape.numel, blocks)
        expm(blocks, *times, exponential, method="sastre")
        run("take_corner", result.shape.numel, exponential)
