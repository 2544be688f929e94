"""Ends the calls of daemon threads before Python exits.

Python does not wait for a daemon. But OpenBLAS stops its threads and frees its memory as the
process ends, and can hang or crash if a call is still using them.
"""

import ctypes
import sys
import time
from threading import get_ident
from traceback import walk_stack
from types import FrameType

from pyadept.backends.cpu.helpers import Helpers

PAUSE_SECONDS = 0.002


class LastAtExit:
    """Runs `end_calls` after every exit handler, since those may still need a daemon's work.

    Register `arm`. Python lets go of the handlers, and so of this, only when all have run.
    """

    is_armed = False

    def arm(self) -> None:
        """Note that Python is exiting."""
        self.is_armed = True

    def __del__(self) -> None:
        if self.is_armed:
            end_calls()


def end_calls() -> None:
    """Raise SystemExit in each thread that is computing, and wait for its call to end.

    It arrives as soon as Ctrl-C would. A thread that catches it and calls again is left alone.
    """
    told: dict[int, FrameType] = {}
    while True:
        calls = _calls_in_progress()
        for thread in calls.keys() - told:
            told[thread] = calls[thread]
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(SystemExit)
            )
        if not calls.items() & told.items():
            return
        time.sleep(PAUSE_SECONDS)


def _calls_in_progress() -> dict[int, FrameType]:
    """Return the outermost of our frames, for each other thread that is computing.

    One that waits in other code, such as an operand's `__array__`, is not. Helpers are left out
    too: their caller stops them, and waits for them.
    """
    calls = {}
    for thread, innermost in sys._current_frames().items():
        ours = [frame for frame, _ in walk_stack(innermost) if _is_in(frame, "pyadept")]
        if not ours or thread == get_ident() or ours[-1].f_code is Helpers.serve.__code__:
            continue
        if _is_in(innermost, "pyadept", "numpy") or _is_in(ours[0], "pyadept.backends.cpu"):
            calls[thread] = ours[-1]
    return calls


def _is_in(frame: FrameType, *packages: str) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(tuple(f"{x}." for x in packages))
