"""Sharing a batch between threads, a range of items at a time."""

cimport cython

from pyadept_ext.interrupts import check_interrupts


cdef extern from * nogil:
    """
    #include <chrono>
    #include <thread>
    static double seconds_now() {
        using namespace std::chrono;
        return duration<double>(steady_clock::now().time_since_epoch()).count();
    }
    static void nap(int microseconds) {
    #ifdef _WIN32
        std::this_thread::yield();  // its shortest sleep can last 16 ms
    #else
        std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
    #endif
    }
    """
    double now "seconds_now"()
    void nap(int microseconds)
    void yield_core "std::this_thread::yield"()


cdef double POLL_SECONDS = 0.05  # Ctrl-C seems prompt, and taking the GIL for it is rare

# Waking a thread can take longer than a whole small batch. So a helper stays awake this long
# after a job, in case the caller is in a loop. Staying longer would waste more of a core.
cdef double LINGER_SECONDS = 300e-6

cdef int NAP_MICROSECONDS = 20  # a shorter sleep asks the system more often, a longer ends late


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Ranges:
    """Hands one thread the ranges of the batch that it is to compute.

    With helpers, each thread starts on its own share of the batch and then helps with the others'.
    So it streams through neighbouring memory, and a slow or absent thread delays nobody.
    """

    @staticmethod
    cdef Ranges over(Py_ssize_t count, Py_ssize_t length, Scheduler scheduler, int seat):
        cdef Ranges ranges = Ranges.__new__(Ranges)
        ranges.count, ranges.length, ranges.scheduler, ranges.seat = count, length, scheduler, seat
        return ranges

    cdef Py_ssize_t take(self, Py_ssize_t* start) except -1 nogil:
        """Write the start of the next range and return its length, which is 0 at the end."""
        cdef Py_ssize_t end
        cdef int share
        if self.scheduler is None:
            start[0] = self.next_start
            self.next_start += self.length
            if 0 < start[0] < self.count:
                self.poll()
            return max(min(self.length, self.count - start[0]), 0)

        if self.seat == 0:
            self.scheduler.open()
            self.poll()
        while self.n_shares_done < self.scheduler.n_seats:
            share = (self.seat + self.n_shares_done) % self.scheduler.n_seats
            start[0] = self.scheduler.cursors[share * CURSOR_SPACING].fetch_add(self.length)
            end = self.scheduler.share_start(share + 1)
            if start[0] < end:
                return min(self.length, end - start[0])
            self.n_shares_done += 1
        if self.seat == 0:
            self.scheduler.close()
        return 0

    cdef int poll(self) except -1 nogil:
        """Now and then, let Python on the calling thread see Ctrl-C."""
        if self.seat == 0 and now() >= self.next_poll:
            if self.next_poll:
                with gil:
                    check_interrupts()
            self.next_poll = now() + POLL_SECONDS
        return 0


def run_tasks(task, Ranges ranges):
    """Call `task(k)` for each range k of length 1. It is the `work` of a job written in Python."""
    cdef Py_ssize_t start
    with nogil:
        while ranges.take(&start):
            with gil:
                task(start)


@cython.final
cdef class Scheduler:
    """Divides one job at a time between a calling thread and its helpers.

    Helpers are let in only after the caller has released the GIL, and are out again before it
    takes the GIL back. Waiting for the GIL would put a thread to sleep. In a free-threaded Python,
    the critical sections stand in for it.
    """

    def run(
        self, work, storages, Py_ssize_t count, Py_ssize_t length, int n_threads, bint is_long, wake
    ):
        """Call `work(storages, ranges)` on up to `n_threads`.

        `wake(n_awake)` has one more thread call `serve`, and says whether it could.
        """
        cdef bint is_shared
        with cython.critical_section(self):
            is_shared = self.work is None and n_threads > 1
            if is_shared:
                self.work = work
                self.is_announced.store(True)
        if not is_shared:
            return work(storages, Ranges.over(count, length, None, 0))
        self.storages, self.count, self.length = storages, count, length
        self.n_seats = min(n_threads, MAX_SEATS)
        cdef int seat
        for seat in range(self.n_seats):
            self.cursors[seat * CURSOR_SPACING].store(self.share_start(seat))
        try:
            if is_long or now() < self.last_job_end + LINGER_SECONDS:
                while self.n_awake < self.n_seats - 1 and wake(self.n_awake):
                    self.n_awake += 1
            work(storages, Ranges.over(count, length, self, 0))
        finally:
            if self.is_open:  # after an error, or Ctrl-C
                for seat in range(self.n_seats):
                    self.cursors[seat * CURSOR_SPACING].store(count)
                with nogil:
                    self.close()
            error, self.error, self.storages = self.error, None, None
            self.last_job_end = now()
            with cython.critical_section(self):
                self.is_announced.store(False)
                self.work = None  # the next caller may now take over
        if error is not None:
            raise error

    def serve(self):
        """Help with jobs, until none has come for a while."""
        cdef int seat
        while True:
            with nogil:
                while seat := self.wait_for_seat():
                    with gil:
                        try:
                            self.work(self.storages, Ranges.over(0, self.length, self, seat))
                        except Exception as error:
                            with cython.critical_section(self):
                                self.error = error
                    self.n_finished.fetch_add(1)
            # A caller that has just counted this thread as awake will not wake another.
            with cython.critical_section(self):
                if not self.is_announced.load() and self.vacancies.load() == 0:
                    self.n_awake -= 1
                    return

    cdef Py_ssize_t share_start(self, int seat) noexcept nogil:
        """The first item of a seat's share. Shares are whole ranges, for any number of threads."""
        cdef Py_ssize_t n_ranges = (self.count + self.length - 1) // self.length
        return min(n_ranges * seat // self.n_seats * self.length, self.count)

    cdef int wait_for_seat(self) noexcept nogil:
        """Return a seat in the next job, or 0 if none comes in time."""
        cdef double deadline = now() + LINGER_SECONDS
        cdef int seat
        while now() < deadline:
            seat = self.vacancies.load()
            if seat and self.vacancies.compare_exchange_strong(seat, seat - 1):
                return seat
            yield_core()
        return 0

    cdef void open(self) noexcept nogil:
        if self.is_announced.load():
            self.n_finished.store(0)
            self.vacancies.store(self.n_seats - 1)
            self.is_announced.store(False)
            self.is_open = True

    cdef void close(self) noexcept nogil:
        """Let no more helpers in, and wait for those that came."""
        if not self.is_open:
            return
        cdef int n_helpers = self.n_seats - 1 - self.vacancies.exchange(0)
        cdef double deadline = now() + LINGER_SECONDS
        while self.n_finished.load() < n_helpers:
            if now() < deadline:
                yield_core()
            else:
                nap(NAP_MICROSECONDS)  # the helper may be waiting for this core
        self.is_open = False
