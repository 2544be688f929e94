"""Timing one call, and measuring what the machine can do at best."""

import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

import pyadept as ad

#: BLAS and OpenMP threads spin for a while after their work. This lets them go to sleep.
PAUSE_SECONDS = 0.12


def best_seconds(call: Callable[[], object], budget: float = 0.04, pause: bool = True) -> float:
    """Return the least time of a call, from a first run and as many more as fit the budget."""
    time.sleep(PAUSE_SECONDS * pause)
    timer = timeit.Timer(call)
    best = timer.timeit(1)
    deadline = time.perf_counter() + budget
    while True:
        number = max(1, int(0.001 / best))
        best = min(best, timer.timeit(number) / number)
        if time.perf_counter() >= deadline:
            return best


@cache
def peak_flops(dtype: str) -> float:
    """Return the operations per second of a large BLAS product in this precision."""
    a = np.ones((2000, 2000), np.finfo(dtype).dtype)
    return 2 * 2000**3 / best_seconds(lambda: a @ a)


def streaming_seconds(a: np.ndarray, b: np.ndarray) -> float:
    """Return the time to read two arrays and write a new one, on all threads: the memory limit."""
    n_threads = ad.get_num_threads()
    parts = [np.array_split(x.reshape(-1).view(x.real.dtype), n_threads) for x in (a, b)]

    def add() -> None:
        result = np.empty(a.size, a.dtype).view(a.real.dtype)
        list(pool.map(np.add, *parts, np.array_split(result, n_threads)))

    with ThreadPoolExecutor(n_threads) as pool:
        return best_seconds(add)


def format_seconds(seconds: float) -> str:
    """Return a time with three digits and a unit."""
    for unit, name in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if seconds >= 0.9995 * unit:
            return f"{seconds / unit:.3g} {name}"
    return f"{seconds / 1e-9:.3g} ns"
