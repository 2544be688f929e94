"""The student's own library: the parts that have passed, and working versions of the rest."""

import linecache
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array
from pyadept.teach.course.compiling import compile_cython
from pyadept.teach.course.lessons import Task, tasks


@cache
def parts() -> dict[str, Task]:
    """Return the exercises that make the library, in order. Their solutions stand in for them."""
    return {task.name: task for task in tasks() if task.file}


def no_such_part(name: str) -> str:
    """Return the complaint about a name that is no part's."""
    return f"No part is called {name!r}. There are {', '.join(parts())}."


def build(source: str, file: Path) -> ModuleType:
    """Run a part's source as a module of its own."""
    if file.suffix == ".pyx":
        return compile_cython(source)
    module = ModuleType(f"my_adept.{file.stem}")
    # So that a traceback shows these lines, whatever the file holds.
    linecache.cache[str(file)] = (len(source), None, source.splitlines(keepends=True), str(file))
    exec(compile(source, file, "exec"), vars(module))
    return module


class Library:
    """The student's library, of which `mine` is the one instance.

    ``mine.Indexer`` is the part saved in ``my_adept/Indexer.py``, or the lesson's solution if there
    is no such file. Printing `mine` lists the parts, and says whose each one is.

    Attributes
    ----------
    backend : str
        The name of the part on which `multiply` stores its matrices.

    Examples
    --------
    >>> "Indexer" in dir(mine)
    True
    """

    def __init__(self) -> None:
        self.folder = Path("my_adept")
        self.backend = "ListTensor"
        self._built: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in parts():
            raise AttributeError(no_such_part(name))
        if name not in self._built:
            path = self.path_of(name)
            source = path.read_text(encoding="utf-8") if path.exists() else parts()[name].code
            self._built[name] = getattr(build(source, path), name)
        return self._built[name]

    def __dir__(self) -> list[str]:
        return [*parts(), "backend", "multiply", "reload"]

    def __repr__(self) -> str:
        rows = [f"{'part':18}{'lesson':8}source"]
        for name, task in parts().items():
            path = self.path_of(name)
            source = f"yours: {path.as_posix()}" if path.exists() else "the course's"
            rows.append(f"{name:18}{task.lesson:<8}{source}")
        return "\n".join(rows)

    def path_of(self, name: str) -> Path:
        """Return the file in which a part is kept."""
        return self.folder / parts()[name].file

    def save(self, name: str, source: str) -> None:
        """Keep a part's source, and use it from now on."""
        self.folder.mkdir(exist_ok=True)
        self.path_of(name).write_text(source, encoding="utf-8")
        self.reload()

    def reload(self) -> None:
        """Read the parts again, after a change in an editor or in another notebook."""
        self._built.clear()

    def multiply(self, x: ArrayLike, y: ArrayLike) -> Array:
        """Return ``x @ y`` for real arrays, as computed by the library's own Tensor.

        >>> mine.multiply([[1, 2], [3, 4]], [1, 1])
        array([3., 7.])
        """
        backend = getattr(self, self.backend)
        real = (np.asarray(z).astype(float, casting="same_kind") for z in (x, y))
        left, right = (self.Tensor(backend.from_numpy(z)) for z in real)
        return np.asarray((left @ right).to_numpy(), float)


mine = Library()
