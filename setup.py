"""Builds the Cython kernels. Everything else about the package is in pyproject.toml."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.modified import newer_group

# Windows has no compiler of its own, so pip brings Zig. tools/wheels.py uses it for every system,
# and says here which one to build for, and where that system's Python and NumPy are.
ZIG_TARGET = os.environ.get("PYADEPT_ZIG_TARGET", "")
TARGET_PYTHON = os.environ.get("PYADEPT_TARGET_PYTHON", sys.base_prefix)
NUMPY_HEADERS = os.environ.get("PYADEPT_NUMPY_HEADERS", numpy.get_include())
USES_ZIG = bool(ZIG_TARGET) or sys.platform == "win32"

# python.org's Python for macOS would compile everything for both Arm and Intel. The instruction
# sets differ, so build and label the kernels for this processor alone.
if "universal2" in (both := sysconfig.get_platform()):
    os.environ["ARCHFLAGS"] = f"-arch {platform.machine()}"
    os.environ["_PYTHON_HOST_PLATFORM"] = both.replace("universal2", platform.machine())
PLATFORM = sysconfig.get_platform()

# A family of kernels is a folder with one .pyx file. It becomes one module for each instruction
# set, such as pyadept_ext.expm_avx2, and the best set is chosen at import.
KERNELS = Path("pyadept_ext/kernels")
FAMILIES = sorted(KERNELS.glob("*/*.pyx"))
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if PLATFORM.endswith(("x86_64", "amd64")):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mbmi2"]
if "avx2" in INSTRUCTION_SETS and not PLATFORM.startswith("macosx"):  # few Macs have AVX-512
    INSTRUCTION_SETS["avx512"] = [
        *INSTRUCTION_SETS["avx2"],
        "-mavx512f",
        "-mavx512dq",
        "-mavx512vl",
    ]

# PYADEPT_CHECKED=1 builds with bounds checks, AddressSanitizer and UBSan.
# PYADEPT_CHECKED=threads builds with ThreadSanitizer, which cannot be combined with those.
CHECKS = os.environ.get("PYADEPT_CHECKED", "")
SANITIZE = {
    "1": ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    "threads": ["-O0", "-fsanitize=thread"],  # GCC 12 crashes on the kernels at -O1
}.get(CHECKS, [])

# PYADEPT_BUILD_ISA=avx2 builds that instruction set only. All sets share their work between
# threads in the same way, so one is enough for ThreadSanitizer.
ONLY = "baseline" if CHECKS == "threads" else os.environ.get("PYADEPT_BUILD_ISA", "")
if ONLY and ONLY not in INSTRUCTION_SETS:
    raise SystemExit(f"PYADEPT_BUILD_ISA is {ONLY!r}. Use one of {', '.join(INSTRUCTION_SETS)}.")

ALWAYS_INLINE = "-DCYTHON_INLINE=inline __attribute__((always_inline))"  # so literal sizes unroll

OPTIMISE_GCC = [
    "-O3",
    ALWAYS_INLINE,
    "-fno-inline-functions",  # and only those: inlining the rest makes the build far slower
    "--param=max-completely-peeled-insns=600",
    # Lets GCC copy substitute_tile for its literal arguments. Without that, a float32 LU of size 10
    # to 32 measured about a tenth slower on AVX2.
    "--param=ipa-cp-unit-growth=40",
    "-fno-tree-vectorize",  # the source is vectorised already; these two only slow the build
    "-fno-unswitch-loops",
]
OPTIMISE_CLANG = [
    "-O3",
    ALWAYS_INLINE,
    "-fno-vectorize",
    "-fno-slp-vectorize",
    # Clang's calls copy a Layout slowly. Without inlining, a 2×2 SVD measured twice as slow.
    *("-mllvm", "-inline-threshold=400"),
    # Unroll the loops of literal length, and no others. An 8×8 solve measured twice as fast.
    *("-mllvm", "-unroll-threshold=1000", "-mllvm", "-unroll-runtime=false"),
]

FLAGS = [
    "-std=c++17",
    "-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION",
    "-g0",
    "-w",  # GCC 12 warns about its own intrinsics, thousands of times
    "-ffp-contract=off",  # fuse only where the source says so: layouts must give the same bits
    "-fno-math-errno",
    "-fvisibility=hidden",  # one build's inline functions must not replace another's
]


def extension(name: str, sources: list[str], flags: tuple[str, ...] = ()) -> Extension:
    return Extension(
        f"pyadept_ext.{name}",
        sources,
        language="c++",
        include_dirs=[str(KERNELS / "blocks"), NUMPY_HEADERS],
        depends=["setup.py", str(KERNELS / "blocks/simd.h")],
        extra_compile_args=[*FLAGS, *flags],
        extra_link_args=SANITIZE,
    )


def translate(extensions: list[Extension]) -> list[Extension]:
    """Run Cython on the sources that have changed."""
    return cythonize(
        extensions,
        build_dir=f"build/checked-{CHECKS}" if SANITIZE else "build/cython",
        # Otherwise every module would compile its own copy of the memoryview classes.
        shared_utility_qualified_name="pyadept_ext.cython_runtime",
        compiler_directives={
            "boundscheck": CHECKS == "1",
            "initializedcheck": CHECKS == "1",
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    )


def for_instruction_set(translated: Extension, isa: str) -> Extension:
    """Make one instruction set's module from a family's C++, which is the same for all of them."""
    source = Path(translated.sources[0])
    family, name = source.stem, f"{source.stem}_{isa}"
    copy = shutil.copy2(source, source.with_stem(name))  # so that it gets its own object file
    entry_point = f"-DPyInit_{family}=PyInit_{name}"
    return extension(name, [str(copy)], (*INSTRUCTION_SETS[isa], entry_point))


families = translate([extension(path.stem, [str(path)]) for path in FAMILIES])
support = translate(
    [extension(path.stem, [str(path)]) for path in sorted(Path("pyadept_ext").glob("*.pyx"))]
    + [
        Extension(
            "pyadept_ext.cython_runtime", [], extra_compile_args=["-g0"], extra_link_args=SANITIZE
        )
    ]
)
wanted, left_out = [], []
for family in families:
    for isa in INSTRUCTION_SETS:
        (wanted if ONLY in ("", isa) else left_out).append(for_instruction_set(family, isa))


def system_compiler_version(command: list[str]) -> str:
    """Return what the compiler says of itself, or stop with one line on what to install."""
    headers = Path(sysconfig.get_path("include"))
    if shutil.which(command[0]) and (headers / "Python.h").exists():
        # On macOS the command exists even when the compiler does not.
        answer = subprocess.run([*command, "--version"], capture_output=True)
        if answer.returncode == 0:
            return answer.stdout.decode(errors="replace")
    remedy = (
        "`xcode-select --install`"
        if sys.platform == "darwin"
        else "`sudo apt install g++ python3-dev` or `sudo dnf install gcc-c++ python3-devel`"
    )
    raise SystemExit(f"pyadept needs a C++ compiler and Python's headers. Run {remedy}.")


# The package cannot be imported before it is built, so read this one file.
build_with_zig = runpy.run_path("pyadept_ext/zig.py")["build_module"]


class BuildKernels(build_ext):
    """Compiles in parallel, and deletes the outdated modules of the sets that it leaves out."""

    def run(self) -> None:
        for module in left_out:
            file = self.get_ext_filename(module.name)
            for path in (Path(file), Path(self.build_lib, file)):
                if newer_group(module.sources + module.depends, path):
                    path.unlink(missing_ok=True)
        self.parallel = self.parallel or os.cpu_count()
        super().run()

    def build_extensions(self) -> None:
        is_clang = USES_ZIG or "clang" in system_compiler_version(self.compiler.compiler_so_cxx)
        self.optimise = SANITIZE or (OPTIMISE_CLANG if is_clang else OPTIMISE_GCC)
        super().build_extensions()

    def build_extension(self, module: Extension) -> None:
        module.extra_compile_args = [*module.extra_compile_args, *self.optimise]
        if USES_ZIG:
            source, output = Path(module.sources[0]), Path(self.get_ext_fullpath(module.name))
            flags = [*(f"-I{folder}" for folder in module.include_dirs), *module.extra_compile_args]
            build_with_zig(source, output, flags, ZIG_TARGET, TARGET_PYTHON)
        else:
            super().build_extension(module)


class BuildWithLessons(build_py):
    """Copies the lessons into the package, which writes its notebooks from them."""

    def run(self) -> None:
        super().run()
        copy = Path(self.build_lib, "pyadept/teach/course/text")
        shutil.rmtree(copy, ignore_errors=True)  # or a renamed lesson would be there twice
        shutil.copytree("docs/lessons", copy, ignore=shutil.ignore_patterns("index.md"))


setup(
    ext_modules=wanted + support, cmdclass={"build_ext": BuildKernels, "build_py": BuildWithLessons}
)
