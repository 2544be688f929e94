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
    """Raise SystemExit in each thread that is computing. It arrives as soon as Ctrl-C would."""
    while callers := [
        thread
        for thread, frame in sys._current_frames().items()
        if thread != get_ident() and _is_computing(frame)
    ]:
        for thread in callers:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(SystemExit)
            )
        time.sleep(PAUSE_SECONDS)


def _is_computing(innermost: FrameType) -> bool:
    """Say whether a thread is in a kernel, or in a call that we made to NumPy or SciPy.

    Helpers are left alone: their caller stops them, and waits for them.
    """
    frames = [frame for frame, _ in walk_stack(innermost)]
    modules = [str(frame.f_globals.get("__name__")) for frame in frames]
    if any(frame.f_code is Helpers.serve.__code__ for frame in frames):
        return False
    return modules[0].startswith("pyadept.") or any(
        module.startswith(("pyadept.backends.cpu.", "pyadept.linalg.")) for module in modules
    )
