"""CUDA and the reference choose the plan that the CPU's kernel does."""

import numpy as np
import pytest

import pyadept as ad
from pyadept.backends.cuda import exponential
from pyadept.backends.cuda.elementwise import to_host
from pyadept.core.ladders import ladder
from pyadept.core.small_entries import entry_rules
from pyadept.reference.exponential import plan_matrix
from pyadept.reference.scaling import balancing_exponents, times_power_of_two
from tests.entrywise import FAMILIES, with_zero_row_sums
from tests.oracles import random_stack

#: The struct Record in expm_record.cuh.
RECORD = np.dtype([("squarings", np.int16), ("degree", np.int8), ("flags", np.int8)])


def dense(rng, n):
    return random_stack(rng, (n, n), "f8", 1)


def three_steps_across(rng, n):
    return with_zero_row_sums(rng.random((n, n)) * (rng.random((n, n)) < 2.5 / n**0.6))


def triangular(rng, n):
    return np.triu(dense(rng, n))


def plans_on_gpu(cuda, a, method):
    operand, result = (ad.asarray(a, device=cuda).impl.array for _ in range(2))
    records = to_host(exponential.expm(operand, result, method=method)).view(RECORD)
    return records[["degree", "squarings"]].tolist()


@pytest.mark.parametrize("method", ["sastre", "bbc"])
@pytest.mark.parametrize(
    ("dtype", "n", "repeats"),
    [("f4", 3, 20), ("f8", 4, 20), ("c16", 6, 8), ("f8", 13, 4), ("c8", 24, 2), ("f4", 66, 1)],
)
def test_all_three_choose_the_same_plan(cuda, rng, method, dtype, n, repeats):
    families = [*FAMILIES, dense, three_steps_across, triangular] * repeats
    a = np.array([family(rng, n) * 10 ** rng.uniform(-4, 1.5) for family in families])
    a = (a if "c" in dtype else a.real + a.imag).astype(dtype)
    account = ad.explain(ad.expm, a, method=method)
    of_kernel = [*zip(account.degree, account.squarings, strict=True)]
    assert account.products_for_entries.any() == (method == "sastre")

    rungs, rules = ladder(method, a.dtype), entry_rules(method, a.dtype, n)
    choices = [plan_matrix(matrix, rungs, rules) for matrix in a]
    assert [(rungs[c.rung].scheme.degree, c.squarings) for c in choices] == of_kernel

    assert plans_on_gpu(cuda, a, method) == of_kernel


@pytest.mark.parametrize(("n", "own", "links"), [(25, -1, 0.01), (66, -0.3, -1)])
def test_equal_terms_get_the_same_further_squarings(cuda, n, own, links):
    a = (40 * (own * np.eye(n) + links / n)).astype("f4")
    a = np.stack([a, a * np.linspace(0.5, 1, n, dtype="f4")])  # the second has no ties
    account = ad.explain(ad.expm, a)
    assert plans_on_gpu(cuda, a, "sastre") == [*zip(account.degree, account.squarings, strict=True)]


def test_all_three_stop_balancing_at_the_same_sweep(cuda):
    """A chain passes its imbalance on one link at a time, so this one would need more sweeps."""
    a = (2.0**100 * np.eye(24, k=1) + 2.0**-100 * np.eye(24, k=-1)).astype("f4")[None]
    account = ad.explain(ad.expm, a)
    balanced = times_power_of_two(a, balancing_exponents(a))[0]
    assert 4 < abs(balanced).max() < 2.0**99
    rungs, rules = ladder("sastre", a.dtype), entry_rules("sastre", a.dtype, 24)
    assert plan_matrix(balanced, rungs, rules).squarings == account.squarings[0]
    assert plans_on_gpu(cuda, a, "sastre") == [(account.degree[0], account.squarings[0])]
