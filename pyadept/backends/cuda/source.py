"""Assembling a kernel's source: the files in kernels/, and headers written from Python's tables."""

import math
import re
from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from pyadept.core import growth, ladders, small_entries
from pyadept.core.dtypes import KERNEL_DTYPES, DType, real_part
from pyadept.core.ladders import (
    GROWTH_NORM,
    MAX_BALANCING_SWEEPS,
    METHODS,
    Rung,
    balance_below,
    ladder,
)
from pyadept.core.taylor import Combination

#: Kernels know each of these by its position in the tuple.
STORAGE_DTYPES = (np.dtype(bool), *(np.dtype(k + s) for k in "iu" for s in "1248"), *KERNEL_DTYPES)
UFUNCS = ("positive", "negative", "conjugate", "add", "subtract", "multiply", "divide")

#: A full block is a square of threads with this side. At 256, each may use all 255 registers.
SIDE = 16
MAX_THREADS = SIDE * SIDE
#: The most nested loops over a batch. Each runs at least twice, so 2³² items always fit.
MAX_LOOPS = 32
#: The most steps in any Taylor scheme.
N_STEPS = 3
#: Bytes for the struct State, which passes a matrix's plan between the stages in expm_stages.cu.
STATE_BYTES = 112
#: Bytes of shared memory for each thread's Survey, the largest struct that a team merges.
SURVEY_BYTES = 24


class Module(NamedTuple):
    """One build of a .cu file. `tile` and `alone` shape the fused exponential."""

    name: str
    dtype: DType
    tile: int = 0
    alone: bool = False


def source_of(module: Module) -> str:
    """Return the module as one text, so that the compile cache sees a change in any header."""
    generated = {"settings.cuh": _settings(module), "ladders.cuh": _ladders(module.dtype)}
    seen = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = generated.get(name) or (files(__package__) / "kernels" / name).read_text("utf-8")
        lines = [f'#line 1 "{name}"']
        for number, line in enumerate(text.splitlines(), start=1):
            header = re.match(r'#include "(.+)"', line)
            lines += [expand(header[1]), f'#line {number + 1} "{name}"'] if header else [line]
        return "\n".join(lines)

    return expand(f"{module.name}.cu") + "\n"


def _settings(module: Module) -> str:
    limits, double = np.finfo(module.dtype), np.finfo(float)
    return f"""
        using Real = {"double" if limits.bits == 64 else "float"};
        using T = {"Complex<Real>" if module.dtype.kind == "c" else "Real"};
        enum {_braces(dtype.name.upper() for dtype in STORAGE_DTYPES)};
        enum {_braces(name.upper() for name in UFUNCS)};
        constexpr bool ALONE = {int(module.alone)};
        constexpr int TILE = {module.tile}, SIDE = {SIDE}, MAX_THREADS = {MAX_THREADS};
        constexpr int MAX_LOOPS = {MAX_LOOPS}, MAX_BALANCING_SWEEPS = {MAX_BALANCING_SWEEPS};
        constexpr int STATE_BYTES = {STATE_BYTES}, SURVEY_BYTES = {SURVEY_BYTES};
        constexpr int MIN_EXPONENT = {limits.minexp};
        constexpr Real LARGEST_REAL = {float(limits.max)}, ROUNDOFF = {float(limits.epsneg)};
        constexpr Real SMALLEST_NORMAL = {float(limits.smallest_normal)};
        constexpr Real UNDERFLOW_MARGIN = {growth.underflow_margin(module.dtype)};
        constexpr float COVARIANCE_SLACK = {growth.COVARIANCE_SLACK};
        constexpr int SUM_BITS = {growth.SUM_BITS}, TINY_SHIFT = {growth.tiny_shift(module.dtype)};
        constexpr double LARGEST_DOUBLE = {double.max};
        constexpr Real BALANCE_ABOVE = {ladders.BALANCE_ABOVE};
        constexpr Real BALANCE_BELOW = {balance_below(module.dtype)};
        constexpr float LOG2_HUMP_NORM = {math.log2(ladders.HUMP_NORM)};
        constexpr float LOG2_GROWTH_NORM = {math.log2(GROWTH_NORM)};
        constexpr Real CANCELLATION = {ladders.CANCELLATION};
        constexpr int MAX_SAVED_SQUARINGS = {ladders.MAX_SAVED_SQUARINGS}, N_STEPS = {N_STEPS};
        constexpr int MAX_LEVELS = {small_entries.MAX_LEVELS};
        constexpr int ALL_PATHS_UP_TO = {small_entries.ALL_PATHS_UP_TO};
        constexpr int POWERS_FIRST_ABOVE = {small_entries.POWERS_FIRST_ABOVE};
        constexpr float LOG2_BUDGET = {math.log2(small_entries.BUDGET)};
        constexpr int MAX_PLAIN_SQUARINGS = {small_entries.MAX_PLAIN_SQUARINGS};
        constexpr int DECAYING_SQUARINGS = {small_entries.DECAYING_SQUARINGS};
        constexpr float PROMISE = {small_entries.PROMISE}, TIE = {small_entries.TIE};
        constexpr float DRIFT = {small_entries.DRIFT};
        constexpr float DRIFT_PER_TIE = {small_entries.DRIFT_PER_TIE};
        constexpr float DRIFT_PER_STEP = {small_entries.DRIFT_PER_STEP};
        constexpr int CROWD = {small_entries.CROWD}, EVEN_CROWD = {small_entries.EVEN_CROWD};
        constexpr int ROWS_COMPARED = {small_entries.ROWS_COMPARED};
        constexpr Real CROWDED_TO = {small_entries.CROWDED_STEPS[1]};
        constexpr float LOG2_DOMINANCE = {math.log2(small_entries.DOMINANCE)};
        constexpr float LOG2_CROWDED_FROM = {math.log2(small_entries.CROWDED_STEPS[0])};
        constexpr float LOG2_CROWDED_TO = {math.log2(small_entries.CROWDED_STEPS[1])};
        constexpr Real WEAK_LINK = {small_entries.WEAK_LINK};
        constexpr Real GENERATOR_ROUNDOFFS = {small_entries.GENERATOR_ROUNDOFFS};
        constexpr int MAX_RUNGS = {max(len(ladder(m, module.dtype)) for m in METHODS)};
    """


def _ladders(dtype: DType) -> str:
    by_method = (ladder(method, real_part(dtype)) for method in METHODS)
    table = _braces(_braces([len(rungs), _braces(map(_rung, rungs))]) for rungs in by_method)
    return f"__constant__ const Ladder LADDERS[] = {table};"


def _rung(rung: Rung) -> str:
    scheme = rung.scheme
    first_step = N_STEPS - len(scheme.steps)
    # The names of the kernels' terms, in which a scheme that starts late has its Y1 further on.
    results = [f"Y{step - first_step + 1}" for step in range(N_STEPS - 1)]

    def weights(combination: Combination) -> str:
        terms = _braces(combination.get(name, 0.0) for name in ("X", "X2", "X3", *results))
        return _braces([combination.get("I", 0.0), terms])

    steps = ["{}"] * first_step + [_braces(map(weights, step)) for step in scheme.steps]
    fields = [math.log2(rung.theta), scheme.degree, scheme.n_powers, first_step, scheme.linear]
    return "\n" + _braces([*fields, _braces(steps)])


def _braces(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"
