"""Compiling a cell of Cython, with the system's C compiler or, on Windows, with Zig's."""

import re
import shlex
import subprocess
import sys
import sysconfig
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from pyadept_ext import zig

#: A low level compiles quickly, and leaves vectors and tiles for the student to write.
FLAGS = ["-O1", "-march=native", "-funroll-loops", "-ffp-contract=fast", "-g0", "-w"]
FLAGS += ["-fexpensive-optimizations"]  # without which GCC's -O1 fuses no multiply-add

#: Cython's memoryview classes take longer to compile than any cell, so all cells share one copy.
_RUNTIME = "pyadept_cell_runtime"
_HEADERS = Path(__file__).parent
_NEEDS = (
    'Compiling needs `pip install ".[course]"`, in a checkout of pyadept. On macOS it also needs '
    "`xcode-select --install`, and on Linux GCC and Python's headers."
)
_numbers = count(1)


class CompileError(Exception):
    """Cython or the C compiler is missing, or has refused the code.

    >>> print(CompileError("cell.pyx:1:8: Expected ':'"))
    cell.pyx:1:8: Expected ':'
    """

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()  # IPython then shows the compiler's words, and not our stack


@cache
def compile_cython(source: str) -> ModuleType:
    """Compile and import some Cython. The module keeps its `__source__` and HTML `__report__`."""
    path = Path(_workshop().name, f"cell_{next(_numbers)}.pyx")
    path.write_text(source, encoding="utf-8")
    _run(sys.executable, "-m", "cython", "-3", "--annotate", f"--shared={_RUNTIME}", path)
    module = _build(path.with_suffix(".c"), FLAGS)
    vars(module).update(__source__=source, __report__=_report(path.with_suffix(".html")))
    return module


@cache
def _workshop() -> TemporaryDirectory[str]:
    """Make the folder for this process's modules, and load the part that they share."""
    folder = TemporaryDirectory(ignore_cleanup_errors=True)  # Windows locks a loaded module
    path = Path(folder.name, f"{_RUNTIME}.c")
    try:
        _run(sys.executable, "-m", "cython", f"--generate-shared={path}")
        _build(path, ["-O0", "-g0", "-w", "-fno-sanitize=undefined"])  # Zig's -O0 turns that on
    except (CompileError, OSError) as error:
        folder.cleanup()
        raise CompileError(f"{_NEEDS}\n\n{error}") from None
    return folder


def _build(source: Path, flags: list[str]) -> ModuleType:
    """Compile a C file into an extension module, and import it."""
    output = source.with_suffix(sysconfig.get_config_var("EXT_SUFFIX"))
    if sys.platform == "win32":
        try:
            zig.build_module(source, output, [f"-I{_HEADERS}", *flags])
        except RuntimeError as error:
            raise CompileError(str(error)) from None
    else:
        compiler = shlex.split(sysconfig.get_config_var("CC"))
        link = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
        headers = [f"-I{folder}" for folder in (sysconfig.get_path("include"), _HEADERS)]
        _run(*compiler, "-shared", "-fPIC", *link, *headers, *flags, source, "-o", output)
    spec = spec_from_file_location(source.stem, output)
    assert spec and spec.loader
    module = sys.modules[source.stem] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise CompileError(done.stderr.strip())


def _report(page: Path) -> str:
    """Cut the styles and the annotated lines out of Cython's page. Its colours need white."""
    text = page.read_text(encoding="utf-8")
    style, lines = re.findall(r'<style.*?</style>|<div class="cython">.*</div>', text, re.S)
    # JupyterLab has stronger rules for the colours of a <pre>, which would hide all the yellow.
    style = re.sub(r"(background-color: #FFFF\w\w);", r"\1 !important;", style)
    box = "background:#fff;color:#000;overflow-x:auto;padding:6px;font-size:12px"
    ink = (
        "<style>pre.cython { color: #000 !important; white-space: pre; line-height: 1.4; }</style>"
    )
    return f'{style}{ink}<div style="{box}">{lines}</div>'
