"""How many threads a call may use, and sharing a kernel's work between them."""

import atexit
import operator
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from pyadept.backends.cpu.cores import usable_cores
from pyadept.backends.cpu.exiting import LastAtExit
from pyadept.backends.cpu.helpers import Helpers
from pyadept_ext.thread_count import choose_count, chosen_count, is_alone

MAX_THREADS = 1024


def _default_count() -> int:
    # OpenMP allows a list, with one count for each level of nesting.
    wanted = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limit = int(wanted) if wanted.isdecimal() and int(wanted) > 0 else MAX_THREADS
    return min(usable_cores(), limit)


_DEFAULT_COUNT = _default_count()


def get_num_threads() -> int:
    """Return how many threads a call may use.

    The default is the number of cores that the process may run on, a container's CPU quota or
    ``OMP_NUM_THREADS``, whichever is least. In a worker of PyTorch's ``DataLoader`` it is 1.
    """
    if sys.is_finalizing():  # Python now ends any other thread that asks for the GIL
        return 1
    return chosen_count() or _DEFAULT_COUNT


def set_num_threads(count: int) -> None:
    """Set how many threads a call may use.

    Large matrices go to BLAS and LAPACK, which have threads of their own. Limit those with
    ``threadpoolctl.threadpool_limits``, or limit both with ``OMP_NUM_THREADS``.

    Examples
    --------
    >>> import pyadept as ad
    >>> before = ad.get_num_threads()
    >>> ad.set_num_threads(1)
    >>> ad.get_num_threads()
    1
    >>> ad.set_num_threads(before)
    """
    if not 1 <= operator.index(count) <= MAX_THREADS:
        raise ValueError(f"The number of threads must be from 1 to {MAX_THREADS}, not {count}.")
    choose_count(operator.index(count))


@contextmanager
def working_alone() -> Iterator[None]:
    """Run the calls in this block on the calling thread only, as in another library's worker."""
    token = is_alone.set(True)
    try:
        yield
    finally:
        is_alone.reset(token)


@cache
def _helpers() -> Helpers:
    return Helpers()


if sys.platform != "win32":  # which cannot fork
    os.register_at_fork(after_in_child=_helpers.cache_clear)  # a child inherits no threads
atexit.register(LastAtExit().arm)


def share(
    max_threads: int,
    is_long: bool,
    work: Callable[..., object],
    storages: object,
    count: int,
    length: int,
) -> None:
    """Run a kernel's `work` on several threads. Only a long job is worth waking them for."""
    helpers, n_threads = _helpers(), min(get_num_threads(), max_threads)
    helpers.scheduler.run(work, storages, count, length, n_threads, is_long, helpers.wake)
