"""The helper threads. The caller works too, so a late helper delays nothing."""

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

    def wake(self, n_awake: int) -> bool:
        """Send one more thread to the scheduler, and say whether there was one to send.

        Only the caller that holds the scheduler calls this, so it needs no lock.
        """
        if self._n_threads <= n_awake and not self._start_thread():
            return False
        self._wake_ups.put(None)
        return True

    def _start_thread(self) -> bool:
        try:
            Thread(target=self.serve, name=f"pyadept_{self._n_threads}", daemon=True).start()
        except RuntimeError:  # the system has no thread to give
            return False
        self._n_threads += 1
        return True

    def serve(self) -> None:
        """Be a helper thread, for ever."""
        while True:
            self._wake_ups.get()
            self.scheduler.serve()
