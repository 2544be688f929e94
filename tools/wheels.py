"""Builds wheels into dist/ on one Linux machine: `python -m tools.wheels [SYSTEM ...]`."""

import shutil
import sys

from tools.targets import ROOT, TARGETS, Target, run


def build_wheel(target: Target) -> None:
    for earlier in ROOT.glob(f"build/lib.{target.platform}-*"):
        shutil.rmtree(earlier)  # it may hold files that have since left the source
    run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"],
        ["--quiet"],
        _PYTHON_HOST_PLATFORM=target.platform,
        SETUPTOOLS_EXT_SUFFIX=target.suffix,
        PYADEPT_ZIG_TARGET=target.zig,
        PYADEPT_TARGET_PYTHON=str(target.python_to_build_against()),
        PYADEPT_NUMPY_HEADERS=str(target.numpy_headers()),
    )
    if "linux" in target.platform:
        run([sys.executable, "-m", "auditwheel", "show", target.wheel()])


if __name__ == "__main__":
    names = sys.argv[1:] or list(TARGETS)
    if not set(names) <= set(TARGETS):
        raise SystemExit(f"The systems are {', '.join(TARGETS)}.")
    for name in names:
        build_wheel(TARGETS[name])
