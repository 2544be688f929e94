"""Running a test's script in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits or affinity")


def run(script, check=True, **environment):
    """Run a script in a new interpreter, with np and ad imported unless it does so itself."""
    script = textwrap.dedent(script)
    imports = "" if "import pyadept" in script else "import numpy as np, pyadept as ad\n"
    inherited = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
    done = subprocess.run(
        [sys.executable, "-c", imports + script],
        env=inherited | {"PYTHONIOENCODING": "utf-8"} | environment,
        cwd=ROOT,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert not check or (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip() if check else done.stderr
