"""Tests the wheels in dist/ under Wine and QEMU: `python -m tools.platforms [STEP ...]`."""

import shutil
import sys
import tomllib
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from zipfile import ZipFile

from tools.targets import ROOT, TARGETS, run

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
TEST_PACKAGES = ["pytest", "hypothesis", "python-flint"]
LESSON_PACKAGES = ["matplotlib", "ipython"]
BUILD_PACKAGES = [line.partition(";")[0] for line in PYPROJECT["build-system"]["requires"]]
SOURCE = ["pyadept", "pyadept_ext", "docs/lessons", "setup.py", "pyproject.toml", "README.md"]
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
            built = shutil.ignore_patterns("*.so", "__pycache__")
            shutil.copytree(ROOT / name, folder / name, ignore=built)
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def windows_copy(name: str, *parts: str) -> Path:
    """Make a `fresh_copy` in which Zig can link.

    Asked whether Zig's folder has a file, Wine looks in the current folder. So show them there too.
    """
    folder = fresh_copy(TARGETS["windows"].folder / name, *parts)
    (folder / "libc").mkdir()
    (folder / "libc/mingw").symlink_to(f"{files('ziglang')}/lib/libc/mingw")
    return folder


def windows_python() -> Callable[..., None]:
    """Set up Wine, and return a function like `run` for its Python, with pip kept off the net."""
    target = TARGETS["windows"]
    python, downloads = target.python(), target.folder / "downloads"
    # pip judges a requirement's markers by the system that it runs on, so it would skip colorama.
    needed = ["colorama", *PYPROJECT["project"]["dependencies"], *BUILD_PACKAGES]
    target.pip("download", "--dest", downloads, *needed, *TEST_PACKAGES, *LESSON_PACKAGES)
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


def install_on_windows(python: Callable[..., None], *requirements: str, **options: object) -> None:
    # Under Wine, `pip uninstall` may find no files, and the tests would then meet an older wheel.
    for earlier in TARGETS["windows"].python().glob("Lib/site-packages/pyadept*"):
        shutil.rmtree(earlier)
    install = ["-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-script-location"]
    python(install, requirements, TEST_PACKAGES, LESSON_PACKAGES, **options)


def test_on_windows(python: Callable[..., None], tests: list[str], *lessons: str) -> None:
    copy = windows_copy("run", "tests", "tools", "pyproject.toml")
    python(["-c", "import pyadept; pyadept.show_config()"], cwd=copy)
    python(["tools/lesson.py", *lessons], cwd=copy)
    python(PYTEST, tests, cwd=copy)


def windows_wheel() -> None:
    """The kernel, tensor and thread tests, and a lesson."""
    python = windows_python()
    install_on_windows(python, f"Z:{TARGETS['windows'].wheel()}")
    test_on_windows(python, WINDOWS_TESTS, "09-few-products")


def remove_file_locks(zig_wheel: Path) -> None:
    """Make Zig run under Wine, whose NtLockFile refuses an argument that Windows requires.

    Zig locks its cache against other Zigs, so one that runs alone needs no lock. In the table of
    functions that zig.exe imports, NtTestAlert takes the place of both: it just reports success.
    """
    original = zig_wheel.rename(zig_wheel.with_suffix(".original"))
    with ZipFile(original) as old, ZipFile(zig_wheel, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "ziglang/zig.exe":
                for function in (b"NtLockFile\0\0", b"NtUnlockFile\0"):
                    content = content.replace(function, b"NtTestAlert".ljust(len(function), b"\0"))
            new.writestr(name, content)
    original.unlink()


def windows_source() -> None:
    """`pip install .` with no compiler installed, the kernel tests, and the lessons that compile.

    Zig cannot rename a file under Wine 8, and can under Wine 10. So this step runs only when named.
    """
    target, python = TARGETS["windows"], windows_python()
    for zig_wheel in target.folder.glob("downloads/ziglang-*.whl"):
        remove_file_locks(zig_wheel)
    source = windows_copy("the source", *SOURCE)  # many users' paths have a space
    (source / "setup.cfg").write_text("[build_ext]\nparallel = 1\n")  # one Zig at a time
    # One instruction set shows that it works. The lessons need the other two packages.
    install_on_windows(python, ".", "cython", "ziglang", cwd=source, PYADEPT_BUILD_ISA="avx2")
    test_on_windows(python, ["tests/kernels"], "05-memoryviews", "06-speed")


def arm_wheel() -> None:
    """The kernel tests."""
    target = TARGETS["linux-arm"]
    folder = fresh_copy(target.folder / "run", "tests", "pyproject.toml")
    target.pip("install", "--target", folder, target.wheel(), *TEST_PACKAGES)
    qemu = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"]
    run(qemu, [target.python() / "bin/python"], PYTEST, ["tests/kernels"], cwd=folder)


STEPS = {"windows": windows_wheel, "windows-source": windows_source, "linux-arm": arm_wheel}

if __name__ == "__main__":
    names = sys.argv[1:] or ["windows", "linux-arm"]
    if not set(names) <= set(STEPS):
        raise SystemExit(f"The steps are {', '.join(STEPS)}.")
    for name in names:
        STEPS[name]()
