"""Compiles an extension module with the Clang in PyPI's `ziglang` package.

That one download holds the headers and C library of every system. So it serves on Windows, which
comes with no compiler, and it builds the wheels of all systems on one machine.
"""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

WINDOWS_TARGETS = {"win-amd64": "x86_64-windows-gnu", "win-arm64": "aarch64-windows-gnu"}
_ABI = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""


def build_module(
    source: Path, output: Path, flags: list[str], target: str = "", python: str = sys.base_prefix
) -> None:
    """Compile and link one C or C++ file, or raise a RuntimeError with the compiler's message.

    `target` is a system in Zig's words, such as "aarch64-macos.11.0", or by default this Windows.
    `python` is the folder of a Python for that system, of the same version as the running one.
    """
    target = target or _this_windows()
    headers, link_flags = _python_parts(target, Path(python))
    language = "cc" if source.suffix == ".c" else "c++"

    def zig(*arguments: str | Path) -> None:
        command = [sys.executable, "-m", "ziglang", language, "-target", target, "-w", "-O2"]
        done = subprocess.run([*command, *arguments], capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace").strip())

    with TemporaryDirectory() as scratch:
        compiled, linked = Path(scratch, "module.o"), Path(scratch, output.name)
        # In one step, Zig would build its C++ library again for each instruction set.
        zig(f"-I{headers}", *system_flags(target), "-DNDEBUG", *flags, "-c", source, "-o", compiled)
        zig("-s", "-shared", compiled, *link_flags, "-o", linked)
        output.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(linked, output)


def _this_windows() -> str:
    if (name := sysconfig.get_platform()) not in WINDOWS_TARGETS:
        raise RuntimeError(f"pyadept needs a 64-bit Python, and this one is for {name}.")
    return WINDOWS_TARGETS[name]


def system_flags(target: str) -> list[str]:
    """Return the flags that any module for this system is compiled with."""
    if "windows" not in target:
        return ["-fPIC"]
    # There pyconfig.h leaves these to us, and math.h hides M_LN2.
    return ["-DMS_WIN64", "-D_USE_MATH_DEFINES", *(["-DPy_GIL_DISABLED=1"] if _ABI else [])]


def _python_parts(target: str, python: Path) -> tuple[Path, list[str]]:
    """Return the folder of Python's headers, and the linker's flags that find its functions."""
    major, minor = sys.version_info[:2]
    if "windows" in target:
        return python / "include", [str(python / "libs" / f"python{major}{minor}{_ABI}.lib")]
    headers = python / "include" / f"python{major}.{minor}{_ABI}"
    return headers, ["-undefined", "dynamic_lookup"] if "macos" in target else []
