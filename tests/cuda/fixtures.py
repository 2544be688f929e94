"""Gives tests a CUDA device: the stand-in, or with PYADEPT_TEST_GPU=1 the real one.

The test's id says which of the two it ran on.
"""

import os
import sys
from importlib import import_module

import pytest

ON_HARDWARE = os.environ.get("PYADEPT_TEST_GPU") == "1"
CUDA_ID = "gpu" if ON_HARDWARE else "stand_in"

needs_hardware = pytest.mark.skipif(not ON_HARDWARE, reason="the other library needs a real GPU")


@pytest.fixture(scope="session")
def empty_compile_cache(tmp_path_factory):
    """Every run compiles afresh, and leaves the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory, empty_compile_cache):
    if ON_HARDWARE:
        pytest.skip("looks inside the stand-in driver")
    if sys.platform != "linux":
        pytest.skip("the stand-in driver needs Linux")
    driver = import_module("tests.cuda.stand_in").StandIn(tmp_path_factory.mktemp("stand_in"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pyadept.backends.cuda.compiler.compile_module", driver.compile_module)
        yield driver


def _make_cuda_ready(request):
    request.getfixturevalue("empty_compile_cache" if ON_HARDWARE else "stand_in")


@pytest.fixture(scope="session", params=[pytest.param("cuda", id=CUDA_ID)])
def cuda(request):
    _make_cuda_ready(request)
    return request.param


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", id=CUDA_ID)])
def device(request):
    if request.param == "cuda":
        _make_cuda_ready(request)
    return request.param
