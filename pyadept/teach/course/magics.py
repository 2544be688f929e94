"""The cell magics of the lessons: ``%%part`` and ``%%cython``."""

import re
from dataclasses import dataclass
from typing import Any

from pyadept.teach.course.checking import Verdict, check, describe_error
from pyadept.teach.course.compiling import compile_cython
from pyadept.teach.course.library import build, mine, no_such_part, parts


@dataclass(frozen=True, repr=False)
class Report:
    """Cython's annotated source, which a notebook shows in colour."""

    html: str

    def __repr__(self) -> str:
        return "Cython's report needs a notebook that shows HTML."

    def _repr_html_(self) -> str:
        return self.html


def _report_on(source: str) -> Report:
    return Report(compile_cython(source).__report__)


def submit(name: str, source: str, namespace: dict[str, Any]) -> Verdict:
    """Run a part's source, put the part in `namespace`, check it, and save it if it passes."""
    if name not in parts():
        return Verdict(False, no_such_part(name))
    if re.search(rf"(?m)^[^#\n]*\bmine\.{name}\b", source):
        return Verdict(False, f"Not yet: this cell is to become mine.{name}, so it cannot use it.")
    try:
        module = build(source, mine.path_of(name))
    except Exception as error:
        return Verdict(False, f"Not yet: the cell {describe_error(error)}.")
    if not hasattr(module, name):
        return Verdict(False, f"Not yet: the cell defines nothing called {name}.")
    namespace[name] = getattr(module, name)
    verdict = check(namespace[name], name)
    if verdict:
        mine.save(name, source)
        return Verdict(True, f"{verdict.message}\nSaved as {mine.path_of(name).as_posix()}.")
    if "raised NameError" in verdict.message:
        note = "This cell is a file of its own: it sees only what it imports or defines."
        return Verdict(False, f"{verdict.message}\n{note}")
    return verdict


def load_ipython_extension(shell: Any) -> None:
    """Define the magics. ``%load_ext pyadept.teach.course`` calls this."""

    def part(line: str, cell: str) -> Verdict:
        """Check this cell as the named part of your library, and save it if it passes."""
        name = line.strip().removesuffix(".pyx")
        if name in parts() and parts()[name].file.endswith(".pyx"):
            shell.display_pub.publish(*shell.display_formatter.format(_report_on(cell)))
        return submit(name, cell, shell.user_ns)

    def cython(line: str, cell: str) -> Report | None:
        """Compile this cell and import what it defines. With -a, show which lines use Python."""
        if line.strip() not in ("", "-a"):
            raise ValueError("This %%cython takes only -a. `%load_ext Cython` has more options.")
        module = compile_cython(cell)
        shell.user_ns.update({k: v for k, v in vars(module).items() if not k.startswith("_")})
        return _report_on(cell) if line.strip() else None

    shell.register_magic_function(part, "cell")
    shell.register_magic_function(cython, "cell")
