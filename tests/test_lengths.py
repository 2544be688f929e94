"""One routine serves batches of many lengths, and gives what a routine for the exact one would."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept import linalg
from pyadept.backends.cpu import executor
from pyadept.backends.cpu.routine import Routine
from pyadept.backends.cpu.threads import share
from pyadept.definitions.chain import cumulative_matmul_along
from pyadept.definitions.exponential import EXPM
from pyadept.definitions.product import MATMUL
from pyadept.definitions.solvers import solve_operation
from pyadept.dispatch.call import call
from tests.kernels.test_common_rules import LAYOUTS
from tests.operations import OPERATIONS, rows_with, several

#: Each gives two operands' batch axes for a length.
BATCHES = {
    "both": lambda k: [(k,), (k,)],
    "first shared": lambda k: [(), (k,)],
    "second shared": lambda k: [(k,), ()],
    "outer": lambda k: [(k, 3), (k, 1)],
    "inner": lambda k: [(3, k), (3, k)],
    "inner shared": lambda k: [(10, 1), (k,)],
    "outer shared": lambda k: [(5,), (k, 1)],
    "grid": lambda k: [(k, 1), (k % 7 + 9,)],
}
#: The second is no longer than the first, and in its class or the next below.
two_lengths = st.integers(9, 40).flatmap(lambda k: st.tuples(st.just(k), st.integers(k // 2, k)))
layouts = st.sampled_from(["plain", "plain", "fortran", "reversed", "padded_rows", "big_endian"])


@contextmanager
def on_exact_routines():
    """Make the public functions prepare anew, for the exact shapes. Yield a list of their calls."""
    calls = []

    def run(operation, *arguments):
        calls.append(operation.name)
        return call(replace(operation, free_axes="none"), *arguments)

    with ExitStack() as patches:
        for module in vars(linalg).values():
            if getattr(module, "call", None) is call:
                patches.enter_context(patch.object(module, "call", run))
        yield calls


@contextmanager
def noting_plans():
    """Yield a list that gets the limits of each routine that is prepared."""
    noted, cut_to_least = [], executor.cut_to_least

    def note(arrays, limits):
        noted.append(limits)
        return cut_to_least(arrays, limits)

    with patch.object(executor, "cut_to_least", note):
        yield noted


def assert_as_if_exact(function, operands, to_the_bit=True):
    results = several(function(*operands))
    with on_exact_routines() as calls:
        expected = several(function(*operands))
    assert calls
    for result, same in zip(results, expected, strict=True):
        if to_the_bit or same.dtype.kind == "i":
            assert_array_equal(result, same, strict=True)
        else:
            atol = 1000 * np.finfo(same.dtype).eps * max(abs(same).max(), 1)
            assert_allclose(result, same, rtol=0, atol=atol, strict=True)


@pytest.mark.parametrize("row", OPERATIONS.values(), ids=OPERATIONS)
@settings(max_examples=10)
@given(
    lengths=two_lengths.flatmap(st.permutations),
    batches=st.sampled_from(list(BATCHES)),
    layout=layouts,
    n=st.integers(1, 4),
    dtype=st.sampled_from(["f8", "f8", "c16"]),
)
def test_any_length_gives_the_result_of_its_own_routine(row, lengths, batches, layout, n, dtype):
    for k in lengths:
        rng = np.random.default_rng(k)
        a, *rest = row.operands(rng, BATCHES[batches](k), dtype, m=n + 1, n=n, k=2)
        assert_as_if_exact(row.function, [LAYOUTS[layout](a), *rest], not row.uses_lapack)


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("batches", ["both", "first shared", "inner", "inner shared"])
def test_a_new_length_in_a_known_class_is_not_planned(name, batches, rng):
    row = OPERATIONS[name]
    first, second = (row.operands(rng, BATCHES[batches](k), m=3, n=3, k=3) for k in (37, 51))
    row.function(*first)
    with noting_plans() as planned:
        row.function(*second)
    assert planned == []


@pytest.mark.parametrize(
    "name", ["matmul", "expm at times", "solve", "cholesky", "pinv", "eigvals"]
)
def test_lengths_that_differ_by_orders_of_magnitude(name, rng):
    row = OPERATIONS[name]
    for k in 16384, 9, 8193, 3, 1000, 600:
        assert_as_if_exact(row.function, row.operands(rng, [(k,), (k,)], m=2, n=2, k=2))


def test_the_threads_follow_the_length_within_a_class(n_threads):
    """Each call asks for as many threads as a routine for its own length would."""
    n_threads(64)
    asked = []

    def note(max_threads, is_long, work, storages, count, length):
        asked.append((count, max_threads, is_long, length))
        share(1, False, work, storages, count, length)

    with patch("pyadept.backends.cpu.routine.share", note):
        for free_axes in "batch", "none":
            operation = replace(MATMUL, free_axes=free_axes)
            for k in 1100, 2000, 1025:
                call(operation, (np.ones((k, 12, 12)), np.ones((12, 12))))
    assert asked[:3] == asked[3:]
    assert asked[1][1] > asked[0][1] > 1


def test_chains_that_take_turns_are_shared_between_threads(n_threads):
    n_threads(2)
    with patch("pyadept.backends.cpu.routine.share", side_effect=share) as spy:
        call(replace(cumulative_matmul_along(0, "left")), (np.zeros((20, 100, 12, 12)),))
    assert spy.call_args.args[0] == 2


@given(
    lengths=st.lists(st.integers(1, 70), min_size=3, max_size=3),
    shapes=st.sampled_from(
        ["kn nm", "kn n", "mn nk", "n nk", "mk kn", "k k", "k kn", "nk k", "bkn bnm", "bmk kn"]
    ),
    sides=st.tuples(*[st.sampled_from([1, 2, 3, 8, 9, 32, 33])] * 2),
    layout=st.tuples(
        *[st.sampled_from(["plain", "fortran", "reversed", "gaps", "padded_rows"])] * 3
    ),
    dtype=st.sampled_from(["f4", "f8", "c16", "i8"]),
)
def test_a_product_with_a_long_side(lengths, shapes, sides, layout, dtype):
    rng = np.random.default_rng(0)
    for k in lengths:
        sizes = {"k": k, "b": 5, "m": sides[0], "n": sides[1]}
        a, b = (
            LAYOUTS[name](rng.integers(-9, 9, [*map(sizes.get, letters)]).astype(dtype))
            for name, letters in zip(layout, shapes.split(), strict=False)
        )
        expected = np.asarray(a @ b)  # of small integers, so exact
        assert_array_equal(ad.matmul(a, b), expected, strict=True)
        if expected.ndim:
            assert_array_equal(ad.matmul(a, b, out=LAYOUTS[layout[2]](0 * expected)), expected)


@pytest.mark.parametrize("name", ["solve", "solve_triangular", "lu_solve", "cho_solve"])
@given(
    lengths=st.integers(5, 100).flatmap(lambda k: st.permutations([k, k + k // 2])),
    batch=st.sampled_from([(), (20,)]),
    n=st.sampled_from([1, 3, 8, 9, 32]),
    layout=st.sampled_from(["plain", "column_major"]),
)
@example(lengths=[33, 64], batch=(20,), n=3, layout="plain")  # in lanes
@settings(max_examples=15)
def test_any_number_of_right_hand_sides(name, lengths, batch, n, layout):
    row = OPERATIONS[name]
    for k in lengths:
        *rest, b = row.operands(np.random.default_rng(k), [batch, batch], n=n, k=k)
        rest[0] += 4 * np.eye(n)
        assert_as_if_exact(row.function, [*rest, LAYOUTS[layout](b)])


@pytest.mark.parametrize("width", [33, 50, 64])
def test_a_solve_writes_only_its_own_columns(width, rng):
    """Small matrices stay in lanes for this class of widths."""
    a, b = rng.random((20, 3, 3)) + 4 * np.eye(3), rng.random((20, 3, width))
    room = np.zeros((21, 3, width))
    call(solve_operation("raise"), (a, b), room[:20])
    assert_allclose(a @ room[:20], b, atol=1e-14)
    assert not room[20].any()


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (ad.matmul, lambda k: [(k, 3), (3, 3)]),
        (ad.matmul, lambda k: [(6, 20, k), (k,)]),
        (linalg.solve, lambda k: [(3, 3), (3, k)]),
        (linalg.cumulative_matmul, lambda k: [(k, 3, 3)]),
    ],
)
@pytest.mark.parametrize("dtype", ["f8", ">f8"])
def test_a_new_side_in_a_known_class_is_not_planned(function, shapes, dtype, rng):
    function(*[rng.random(shape).astype(dtype) for shape in shapes(700)])
    with noting_plans() as planned:
        function(*[rng.random(shape).astype(dtype) for shape in shapes(901)])
    assert planned == []


@given(
    sizes=st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=3, max_size=3),
    axis=st.sampled_from([0, 1]),
    has_state=st.booleans(),
)
def test_chains_of_any_number_and_length(sizes, axis, has_state):
    rng = np.random.default_rng(0)
    for batch in sizes:
        a = rng.integers(-1, 2, (*batch, 2, 2)).astype(float)  # so that products are exact
        initial = np.array([[1.0], [2.0]]) if has_state else None
        expected = [np.eye(2) if initial is None else initial]
        for factor in np.moveaxis(a, axis, 0):
            expected.append(factor @ expected[-1])
        result = linalg.cumulative_matmul(a, axis=axis, initial=initial)
        assert_array_equal(result, np.stack(expected[1:], axis), strict=True)


@pytest.mark.parametrize("row", rows_with(takes_out=True).values())
@pytest.mark.parametrize("way", ["plain", "padded_rows", "big_endian", "in place"])
def test_out_of_any_length(row, way, rng):
    for k in 40, 64, 33, 9:
        inputs = row.operands(rng, [(3, k), (k,)], m=3, n=3, k=3)
        expected = row.function(*inputs)
        out = inputs[0] if way == "in place" else LAYOUTS[way](0 * expected)
        assert_array_equal(row.function(*inputs, out=out), expected)


@pytest.mark.parametrize("width", [16, 64])
def test_out_may_fill_its_rows_in_one_call_and_leave_gaps_in_the_next(width):
    a, b = np.arange(9.0).reshape(3, 3), np.arange(3.0 * width).reshape(3, width)
    for k in width, width - 3:
        assert_array_equal(ad.matmul(a, b[:, :k], out=np.zeros_like(b)[:, :k]), a @ b[:, :k])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (lambda k, j: [(k, 3, 3), (j, 3, 3)], "sizes 40 and 41 differ"),
        (lambda k, j: [(3, k), (j, 3)], "a has 40 columns and b has 41 rows"),
        (lambda k, j: [(k, 3), (3, 3), (j, 3)], r"shape \(40, 3\)"),
    ],
)
def test_sizes_in_one_class_must_still_agree(shapes, message):
    def multiply(a, b, out=None):
        return ad.matmul(a, b, out=out)

    multiply(*map(np.ones, shapes(40, 40)))
    with pytest.raises(ad.ShapeError, match=message):
        multiply(*map(np.ones, shapes(40, 41)))


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, linalg.logm])
@pytest.mark.parametrize("index", [(0, 3), (1, 2), (2, 59)])
def test_an_error_names_the_place_in_the_true_batch(function, index):
    a = np.tile(np.eye(2), (3, 60, 1, 1))
    function(a[:, :40].copy())
    a[index] = 0
    with pytest.raises(np.linalg.LinAlgError) as caught:
        function(a)
    assert tuple(caught.value.index) == index


def test_the_kernel_that_is_named_runs_whatever_came_before():
    ran = []

    def prepare(operands, **options):
        kernel, fill = EXPM["sastre"].prepare(operands, **options)
        return Routine(kernel, lambda *arrays: (ran.append(kernel), fill(*arrays)))

    lengths = [1, 64, 2, 33, 16, 9, 500, 17, 5]
    for order in lengths, lengths[::-1]:
        spy = replace(EXPM["sastre"], prepare=prepare)
        for n in 3, 6, 13:
            for k in order:
                a = np.ones((k, n, n))
                call(spy, (a,))
                assert ran[-1] == executor.kernel_for(EXPM["sastre"], [a])
    assert set(ran) == {"lanes", "rows"}


def test_threads_may_use_one_class_at_the_same_time(rng):
    a, t = rng.standard_normal((4, 1, 4, 4)), rng.random(512)
    whole = ad.expm(a, t)
    lengths = rng.integers(257, 513, 200)
    with ThreadPoolExecutor(4) as pool:
        for k, result in zip(lengths, pool.map(lambda k: ad.expm(a, t[:k]), lengths), strict=True):
            assert_array_equal(result, whole[:, :k])
