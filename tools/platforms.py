"""Tests the wheels in dist/ under Wine and QEMU: `python -m tools.platforms [STEP ...]`."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tools.targets import ROOT, TARGETS, run

TEST_PACKAGES = ["pytest", "hypothesis", "python-flint"]
LESSON_PACKAGES = ["matplotlib", "ipython"]
PYTEST = ["-m", "pytest", "-q"]
WINDOWS_TESTS = ["tests/kernels", "tests/backends"] + [
    f"tests/test_{name}.py"
    for name in ("tensor", "indexer", "array_api", "threads", "hand_off", "process", "blas")
]


def fresh_copy(folder: Path, *names: str) -> Path:
    """Copy parts of the source tree. Tests that are away from the package use the installed one."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.pyc"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def windows_python() -> Callable[..., None]:
    """Set up Wine, and return a function like `run` for its Python, with pip kept off the net."""
    target = TARGETS["windows"]
    python, downloads = target.python(), target.folder / "downloads"
    # pip judges a requirement's markers by the system that it runs on, so it would skip colorama.
    needed = [target.wheel(), "colorama", *TEST_PACKAGES, *LESSON_PACKAGES]
    target.pip("download", "--dest", downloads, *needed)
    wine = partial(
        run,
        # Under Wine 8, Python cannot start if its output goes straight to a file.
        ["bash", "-o", "pipefail", "-c", ': | wine "$@" 2>&1 | cat', "wine"],
        WINEPREFIX=str(target.folder / "wine"),
        WINEDEBUG="-all",
        WINEDLLOVERRIDES="ucrtbase=n,b",  # Wine 8's C library lacks a function that NumPy calls
        WINEPATH=str(python / "Library/bin"),
        PIP_NO_INDEX="1",
        PIP_FIND_LINKS=f"Z:{downloads}",
    )
    wine(["winecfg", "-v", "win10"])
    (python / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # the same, for `platform`
    wine([python / "python.exe", "-m", "ensurepip"])
    return partial(wine, [python / "python.exe"])


def windows_wheel() -> None:
    """A lesson, and the kernel, tensor and thread tests."""
    target, python = TARGETS["windows"], windows_python()
    # Under Wine, `pip uninstall` may find no files, and the tests would then meet an older wheel.
    for earlier in target.python().glob("Lib/site-packages/pyadept*"):
        shutil.rmtree(earlier)
    install = ["-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-script-location"]
    python(install, [f"Z:{target.wheel()}"], TEST_PACKAGES, LESSON_PACKAGES)
    folder = fresh_copy(target.folder / "run", "tests", "tools", "pyproject.toml")
    python(["-c", "import pyadept; pyadept.show_config()"], cwd=folder)
    python(["tools/lesson.py", "09-few-products"], cwd=folder)
    python(PYTEST, WINDOWS_TESTS, cwd=folder)


def arm_wheel() -> None:
    """The kernel tests."""
    target = TARGETS["linux-arm"]
    folder = fresh_copy(target.folder / "run", "tests", "pyproject.toml")
    target.pip("install", "--target", folder, target.wheel(), *TEST_PACKAGES)
    qemu = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"]
    run(qemu, [target.python() / "bin/python"], PYTEST, ["tests/kernels"], cwd=folder)


STEPS = {"windows": windows_wheel, "linux-arm": arm_wheel}

if __name__ == "__main__":
    names = sys.argv[1:] or list(STEPS)
    if not set(names) <= set(STEPS):
        raise SystemExit(f"The steps are {', '.join(STEPS)}.")
    for name in names:
        STEPS[name]()
