"""Checks that the C++ of every module compiles for Windows and for Arm: a cheap `make wheels`.

It reads what `make kernels` translated. It neither optimises nor links, which take the time.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from tempfile import NamedTemporaryFile

from pyadept_ext.zig import system_flags
from tools.targets import ROOT, TARGETS, Target, run

SOURCES = [
    ROOT / "build/cython" / source.relative_to(ROOT).with_suffix(".cpp")
    for source in sorted(ROOT.glob("pyadept_ext/**/*.pyx"))
]


def check(target: Target, *flags: str) -> None:
    python = next(target.python_to_build_against().rglob("Python.h")).parent
    headers = [ROOT / "pyadept_ext/kernels/blocks", python, target.numpy_headers()]
    for source in SOURCES:
        with NamedTemporaryFile(suffix=".o") as output:
            run(
                [sys.executable, "-m", "ziglang", "c++", "-target", target.zig, *flags],
                system_flags(target.zig),
                [f"-I{folder}" for folder in headers],
                ["-std=c++17", "-w", "-g0", "-fno-sanitize=all", "-c", source, "-o", output.name],
            )
    print(f"{len(SOURCES)} modules compile for {target.zig}.")


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        windows = pool.submit(check, TARGETS["windows"], "-mcpu=x86_64_v4")
        check(TARGETS["macos"])
        windows.result()
