"""How many threads a call uses, and what becomes of them when the system or Python says no."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

import pyadept as ad
from pyadept.backends.cpu import cores, staging, threads
from pyadept.backends.cpu.routine import Routine
from pyadept.backends.cpu.threads import working_alone
from pyadept.definitions.exponential import EXPM
from pyadept.definitions.product import MATMUL
from pyadept.dispatch.call import call
from tests.oracles import random_stack
from tests.processes import linux_only, run


def spy_on(operation):
    """A copy of an operation, with no routines yet, and a list of the kernels that it runs."""
    ran = []

    def prepare(operands, **options):
        kernel, fill = operation.prepare(operands, **options)
        return Routine(kernel, lambda *arrays: (ran.append(kernel), fill(*arrays)))

    return replace(operation, prepare=prepare), ran


@pytest.mark.parametrize("way", ["plain", "out", "cast"])
@pytest.mark.parametrize(
    ("function", "operation", "n_inputs", "ours"),
    [(ad.expm, EXPM["sastre"], 1, "rows"), (ad.matmul, MATMUL, 2, "tiles")],
    ids=["expm", "matmul"],
)
def test_the_kernel_follows_the_thread_count(
    rng, n_threads, function, operation, n_inputs, ours, way
):
    """Two large matrices keep two of our threads busy. More threads are better used by BLAS."""
    operation, ran = spy_on(operation)
    a = random_stack(rng, (2, 110, 110), "f8", 1).astype(">f8" if way == "cast" else "f8")
    inputs, out = (a,) * n_inputs, np.empty_like(a) if way == "out" else None
    for count, context, expected in 2 * [
        (3, working_alone, ours),
        (3, nullcontext, "blas"),
        (2, nullcontext, ours),
    ]:
        n_threads(count)
        with context():
            ran.clear()
            call(operation, inputs, out)
            assert ran == [expected]
            assert ad.explain(function, *inputs).kernel == expected


def test_explain_names_the_kernel_of_the_chunks(monkeypatch, n_threads):
    operation, ran = spy_on(EXPM["sastre"])
    a = np.zeros((6, 71, 71), int)
    monkeypatch.setattr(staging, "CHUNK_BYTES", 2 * a[0].nbytes)
    n_threads(3)
    call(operation, (a,))
    assert ran == ["blas"] * 3
    assert ad.explain(ad.expm, a).kernel == "blas"


@pytest.mark.parametrize(
    ("variable", "expected"), [("1", 1), ("1,4", 1), ("999", None), ("0", None), ("x", None)]
)
def test_default_thread_count(variable, expected):
    count = run("print(ad.get_num_threads())", OMP_NUM_THREADS=variable)
    assert int(count) == (expected or cores.usable_cores())


@linux_only
def test_default_thread_count_follows_affinity():
    script = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import pyadept
        print(pyadept.get_num_threads())
    """
    assert run(script) == "1"


def version_1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (None, {}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "25000 10000"}, 3),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/job", {"pod/cpu.max": "200000 100000", "pod/job/cpu.max": "400000 100000"}, 2),
        ("0::/ours", {"ours/cpu.max": "400000 100000", "theirs/cpu.max": "100000 100000"}, 4),
        ("1:cpu:/", version_1("", "-1"), 64),
        ("4:cpu,cpuacct:/docker/hidden", version_1("", "150000"), 2),
        ("2:cpuset:/b\n1:cpu:/a", version_1("a", "300000") | version_1("b", "100000"), 3),
    ],
)
def test_a_cpu_quota_limits_the_default(monkeypatch, tmp_path, membership, files, expected):
    """The machine has 64 cores, and `tmp_path` stands for its root folder."""
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n", encoding="utf-8")
    monkeypatch.setattr(cores, "ROOT", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads._default_count() == expected


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (10**6, ValueError), (1.5, TypeError)]
)
def test_bad_thread_count(count, error):
    with pytest.raises(error):
        ad.set_num_threads(count)


class ThreadCounts:
    """A data set whose one item is the thread count where it is loaded."""

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return ad.get_num_threads()


def ask_for_five(worker_id):
    ad.set_num_threads(5)


@pytest.mark.filterwarnings("ignore:.*fork")  # about forking with threads
@pytest.mark.parametrize(
    ("method", "prepare", "expected"),
    [
        pytest.param("fork", None, 1, marks=linux_only),
        pytest.param("fork", ask_for_five, 5, marks=linux_only),
        ("spawn", None, 1),
    ],
)
def test_a_data_loader_s_worker_takes_one_thread(n_threads, method, prepare, expected):
    data = pytest.importorskip("torch.utils.data")
    n_threads(3)
    loader = data.DataLoader(
        ThreadCounts(), None, num_workers=1, multiprocessing_context=method, worker_init_fn=prepare
    )
    assert list(loader) == [expected]
    assert list(data.DataLoader(ThreadCounts(), None)) == [3]


@linux_only
def test_calls_leak_nothing_while_no_thread_can_start():
    script = """
        import gc, threading, time, tracemalloc
        ad.set_num_threads(2)
        a = np.tile([[0.0, 1.0], [0.0, 0.0]], (20000, 1, 1))

        def calls(count):
            assert all(ad.expm(a).sum() == 60000 for _ in range(count))
            gc.collect()
            return tracemalloc.get_traced_memory()[0]

        threading.stack_size(2**60)  # more than the address space
        tracemalloc.start()
        before, after = calls(20), calls(500)
        print(threading.active_count(), after - before < 20_000)

        threading.stack_size(0)
        while threading.active_count() == 1:  # a helper starts again
            ad.expm(a)
    """
    assert run(script) == "1 True"


@pytest.mark.parametrize("count", [10**5, 10**12], ids=["a loop", "one endless call"])
def test_a_daemon_that_is_calling_does_not_hold_up_the_exit(count):
    """The calls never end, so neither would a process that waited for them."""
    script = f"""
        import threading, time
        ad.set_num_threads(3)
        a = np.broadcast_to([[0.0, 1.0], [-1.0, 0.0]], ({count}, 2, 2))
        out = np.lib.stride_tricks.as_strided(np.zeros((2, 2)), a.shape, (0, 16, 8))

        def call_for_ever():
            while True:
                ad.expm(a, out=out)

        threading.Thread(target=call_for_ever, daemon=True).start()
        while threading.active_count() < 4 or not out[0].any():
            time.sleep(0.01)
        print([thread.daemon for thread in threading.enumerate()])
    """
    assert run(script) == "[False, True, True, True]"


@pytest.mark.parametrize("call", ["ad.linalg.solve(a, a)", "ad.expm(a)", "ad.linalg.eigvals(a)"])
def test_a_daemon_is_out_of_blas_before_the_exit(call):
    """OpenBLAS can hang if it is not. An exit handler may still need the daemon's work, though."""
    script = f"""
        import atexit, os, threading
        has_result = threading.Event()
        atexit.register(lambda: (has_result.clear(), has_result.wait()))
        import numpy as np, pyadept as ad
        a = np.broadcast_to(np.eye(300, k=1) - np.eye(300), (4, 300, 300))

        def call_for_ever():
            try:
                while True:
                    {call}
                    has_result.set()
            except SystemExit:
                os.write(1, b"ended")

        threading.Thread(target=call_for_ever, daemon=True).start()
    """
    assert run(script) == "ended"


@pytest.mark.parametrize("operand", ["np.eye(400)", "NeverLoads()"])
def test_a_daemon_that_will_not_stop_does_not_hold_up_the_exit(operand):
    script = f"""
        import contextlib, threading
        has_begun = threading.Event()

        class NeverLoads:
            def __array__(self, dtype=None, copy=None):
                has_begun.set()
                threading.Event().wait()

        def call_whatever_happens(a):
            while True:
                with contextlib.suppress(BaseException):
                    ad.linalg.inv(a)
                    has_begun.set()

        threading.Thread(target=call_whatever_happens, args=[{operand}], daemon=True).start()
        print(has_begun.wait())
    """
    assert run(script, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1") == "True"


@pytest.mark.parametrize("first", ["pass", "ad.set_num_threads(2)", "report()"])
@pytest.mark.parametrize(
    "last",
    [
        "atexit.register(report)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), report())).start()",
        "collected_at_exit = Reporter()",
    ],
    ids=["atexit", "after the main thread", "finalizer"],
)
def test_a_call_at_exit(first, last):
    script = f"""
        import atexit, threading
        a = np.tile([[0.0, 1.0], [0.0, 0.0]], (200000, 1, 1))
        a.sum()  # NumPy imports what it needs for this on first use

        def report():
            print(ad.expm(a).sum())

        class Reporter:
            def __del__(self):
                report()

        {first}
        {last}
    """
    assert run(script).split() == ["600000.0"] * (1 + (first == "report()"))
