"""Runs the installed lessons with their solutions filled in: `python lesson.py 05-memoryviews ...`.

Like Jupyter, it leaves the student's library in the current folder.
"""

import json
import sys

import matplotlib
from IPython.core.interactiveshell import InteractiveShell

from pyadept.teach.course import Verdict
from pyadept.teach.course.lessons import lessons
from pyadept.teach.course.notebooks import notebook


def run_lesson(name: str) -> None:
    shell = InteractiveShell.instance()
    shell.reset()
    cells = json.loads(notebook(lessons()[name], solutions=True))["cells"]
    for code in ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"):
        outcome = shell.run_cell(code)
        outcome.raise_error()
        if isinstance(outcome.result, Verdict) and not outcome.result.passed:
            raise SystemExit(f"A solution in {name} did not pass.")
    print(f"{name} ran to its end, and its solutions passed.")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # as in Jupyter; a pipe on Windows is not
    matplotlib.use("agg")
    for name in sys.argv[1:]:
        run_lesson(name)
