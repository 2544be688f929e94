"""The helper threads. The caller works too, so a late helper delays nothing."""

import time
from queue import SimpleQueue
from threading import Thread

from pyadept_ext.ranges import Scheduler


class Helpers:
    """A Scheduler and its threads, which start when first needed and sleep between jobs.

    They are daemons, so that Python does not wait for the whole job of a daemon caller, as it
    would with the threads of a ThreadPoolExecutor.
    """

    def __init__(self) -> None:
        self.scheduler = Scheduler()
        self._wake_ups: SimpleQueue[None] = SimpleQueue()
        self._n_threads = 0
        self._next_try = self._pause = 0.0

    def wake(self, n_awake: int) -> bool:
        """Send one more thread to the scheduler, and say whether there was one to send.

        Only the caller that holds the scheduler calls this, so it needs no lock.
        """
        if self._n_threads <= n_awake and not self._start_thread():
            return False
        self._wake_ups.put(None)
        return True

    def _start_thread(self) -> bool:
        if time.monotonic() < self._next_try:
            return False
        try:
            Thread(target=self.serve, name=f"pyadept_{self._n_threads}", daemon=True).start()
        except RuntimeError:
            # The system has no thread to give. Ask ever more rarely, since each refusal leaks a
            # thread state in Python 3.11.
            self._pause = 2 * self._pause or 0.001
            self._next_try = time.monotonic() + self._pause
            return False
        self._n_threads, self._pause = self._n_threads + 1, 0.0
        return True

    def serve(self) -> None:
        """Be a helper thread, for ever."""
        while True:
            self._wake_ups.get()
            self.scheduler.serve()
