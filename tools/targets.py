"""The systems that there are wheels for, and a Python for each of them."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VERSION = sysconfig.get_python_version()
ABI = VERSION.replace(".", "") + sys.abiflags  # such as 315, or 315t for a free-threaded Python


@dataclass(frozen=True)
class Target:
    """One system, as each tool spells it."""

    platform: str  # setuptools, which makes the wheel's tag of it
    zig: str
    conda: str
    suffix: str  # of an extension module

    @property
    def tag(self) -> str:
        return self.platform.replace("-", "_").replace(".", "_")

    @property
    def folder(self) -> Path:
        return ROOT / "build/targets" / f"{self.conda}-{VERSION}{sys.abiflags}"

    def wheel(self) -> Path:
        """Return the newest wheel in dist/ for this system and the running Python."""
        pattern = f"dist/pyadept-*-cp{ABI}-{self.tag}.whl"
        if not (wheels := list(ROOT.glob(pattern))):
            raise SystemExit(f"There is no {pattern}. Run `make wheels`.")
        return max(wheels, key=lambda wheel: wheel.stat().st_mtime)

    def python(self, *, any_version: bool = False) -> Path:
        """Return the folder of conda-forge's Python for this system.

        It has the running version, or with `any_version` the newest that conda-forge has.
        """
        prefix = self.folder / ("newest-python" if any_version else "python")
        if not (prefix / "conda-meta/history").exists():
            builds = "python-freethreading" if "t" in sys.abiflags else "python"
            wanted = builds if any_version else f"{builds}={VERSION}"
            run(
                ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix],
                ["--channel", "conda-forge", "--platform", self.conda, wanted],
                CONDA_OVERRIDE_OSX="14.0",
                CONDA_OVERRIDE_GLIBC="2.28",
            )
        return prefix

    def python_to_build_against(self) -> Path:
        """Return a folder with what a compiler needs of the running Python, for this system.

        Only pyconfig.h describes the system, and any recent version's serves. So a new Python
        need not have reached every system.
        """
        folder, is_windows = self.folder / "development", "windows" in self.zig
        headers = folder / ("include" if is_windows else f"include/python{VERSION}{sys.abiflags}")
        shutil.copytree(sysconfig.get_path("include"), headers, dirs_exist_ok=True)
        shutil.copy(next(self.python(any_version=True).glob("include/**/pyconfig.h")), headers)
        if is_windows:
            _write_import_library(folder / f"libs/python{ABI}.lib", headers)
        return folder

    def numpy_headers(self) -> Path:
        """Return the folder of this system's NumPy headers, which give the sizes of C's types."""
        release = version("numpy")
        packages = self.folder / f"numpy-{release}"
        if not packages.exists():
            self.pip("install", "--no-compile", "--target", packages, f"numpy=={release}")
        return packages / "numpy/_core/include"

    def pip(self, *arguments: str | Path) -> None:
        """Run a command of pip that fetches this system's wheels."""
        # pip accepts older macOS tags by itself, but not older manylinux ones.
        tags = {self.tag.replace("2_28", f"2_{minor}") for minor in range(17, 29)}
        run(
            [sys.executable, "-m", "pip", *arguments, "--quiet", "--only-binary=:all:"],
            [f"--platform={tag}" for tag in sorted(tags)],
        )


TARGETS = {
    "linux": Target(
        "manylinux_2_28_x86_64", "x86_64-linux-gnu.2.28", "linux-64",
        f".cpython-{ABI}-x86_64-linux-gnu.so",
    ),
    "linux-arm": Target(
        "manylinux_2_28_aarch64", "aarch64-linux-gnu.2.28", "linux-aarch64",
        f".cpython-{ABI}-aarch64-linux-gnu.so",
    ),
    "windows": Target("win-amd64", "x86_64-windows-gnu", "win-64", f".cp{ABI}-win_amd64.pyd"),
    "macos": Target(
        "macosx-11.0-arm64", "aarch64-macos.11.0", "osx-arm64", f".cpython-{ABI}-darwin.so"
    ),
    "macos-intel": Target(
        "macosx-11.0-x86_64", "x86_64-macos.11.0", "osx-64", f".cpython-{ABI}-darwin.so"
    ),
}  # fmt: skip


def run(*parts: list[str | Path], cwd: Path = ROOT, **variables: str) -> None:
    """Run the command that these lists of words make up, with more environment variables."""
    command = [word for part in parts for word in part]
    subprocess.run(command, cwd=cwd, env=os.environ | variables, check=True)


def _write_import_library(library: Path, headers: Path) -> None:
    """Tell Windows's linker that the names in Python's headers are to be found in its DLL."""
    text = "".join(header.read_text("utf-8") for header in headers.rglob("*.h"))
    names = sorted(set(re.findall(r"\b_?Py\w+", text)))  # it links only those that a module uses
    library.parent.mkdir(exist_ok=True)
    listing = library.with_suffix(".def")
    listing.write_text("\n".join([f"LIBRARY {library.stem}.dll", "EXPORTS", *names, ""]))
    dlltool = [sys.executable, "-m", "ziglang", "dlltool", "-m", "i386:x86-64"]
    run([*dlltool, "-d", listing, "-l", library])
