"""Families of matrices whose exponentials have tiny entries, and the bounds that those meet."""

import flint
import numpy as np

from tests.oracles import random_stack, roundoff


def birth(n):
    """Rate 1 from each state to the next, and a last state that absorbs."""
    return with_zero_row_sums(np.eye(n, k=1))


def with_zero_row_sums(rates):
    rates = rates * (1 - np.eye(rates.shape[-1], dtype=rates.dtype))
    return rates - np.eye(rates.shape[-1], dtype=rates.dtype) * rates.sum(-1, keepdims=True)


def _rates(rng, shape, decades=1):
    return 10 ** rng.uniform(-decades, 0, shape)


def _shuffled(rng, a):
    order = rng.permutation(len(a))
    return a[np.ix_(order, order)]


def chain(rng, n):
    return with_zero_row_sums(np.diag(_rates(rng, n - 1), 1))


def birth_and_death(rng, n):
    return with_zero_row_sums(np.diag(_rates(rng, n - 1, 2), 1) + np.diag(_rates(rng, n - 1), -1))


def stiff_network(rng, n):
    links = np.eye(n, k=1) + (rng.random((n, n)) < 1.5 / n)
    return _shuffled(rng, with_zero_row_sums(links * _rates(rng, (n, n), 8)))


def hidden_chain(rng, n):
    """No entry is zero, but all except a chain are tiny."""
    background = _rates(rng, (n, n)) * 10 ** rng.uniform(-24, -3)
    return with_zero_row_sums(np.diag(_rates(rng, n - 1, 0.3), 1) + background)


def leaking_cluster(n, rate, leak):
    """States that all exchange at one rate, and leave at another for a last state that absorbs."""
    rates = np.zeros((n, n), np.result_type(rate, leak))
    rates[:-1] = [*[rate] * (n - 1), leak]
    return with_zero_row_sums(rates)


def compartments(rng, n):
    """Columns say where the contents go, and some leave the system."""
    return birth_and_death(rng, n).T - np.diag(_rates(rng, n, 3) * (rng.random(n) < 0.5))


def van_loan(rng, n):
    half = n // 2
    a, noise = np.eye(half, k=1), np.diag(np.eye(half)[-1])
    a[-1] = -_rates(rng, half)
    return np.pad(np.block([[a, noise], [0 * a, -a.T]]), (0, n % 2))


def hopping(rng, n):
    hops = np.diag(_rates(rng, n - 1, 0.5) * np.exp(6j * rng.random(n - 1)), 1)
    return -1j * (hops + hops.T.conj() + np.diag(rng.standard_normal(n)))


def graded(rng, n):
    """Entries of both signs, which shrink with their distance from the diagonal."""
    distance = abs(np.arange(n) - np.arange(n)[:, None])
    sizes = (10 ** rng.uniform(-1, 0)) ** (np.maximum(distance - 1, 0) ** 2.0)
    return random_stack(rng, (n, n), "f8") * sizes / 2


GENERATORS = [chain, birth_and_death, stiff_network, hidden_chain]
FAMILIES = [*GENERATORS, compartments, van_loan, hopping, graded]


def draw(family, rng, n, time, precision):
    """One matrix of a family, times a time, in the real or complex type of that precision."""
    a = family(rng, n) * time
    return a.astype(np.result_type(precision, np.complex64) if np.iscomplexobj(a) else precision)


def comparison_matrix(a):
    """Re a[i, i] on the diagonal, and |a[i, j]| off it."""
    a = np.asarray(a, complex)
    return np.where(np.eye(len(a), dtype=bool), a.real, abs(a))


def exact_entries(a, conserved_axis=None, t=1.0, lines=None):
    """exp(t·a) by ball arithmetic, with every entry right, down to the smallest double.

    With an axis, the diagonal is first replaced so that the sums along it are exactly zero,
    in all lines or in the given ones.
    """
    a = np.asarray(a)
    if conserved_axis == 0:
        return exact_entries(a.T, 1, t, lines).T
    kind, number = (flint.acb_mat, complex) if np.iscomplexobj(a) else (flint.arb_mat, float)
    lines = range(len(a) if conserved_axis else 0) if lines is None else lines
    for bits in 192 * 2 ** np.arange(8):
        with flint.ctx.workprec(int(bits)):
            matrix = kind(a.astype(number).tolist())
            for i in lines:
                matrix[i, i] = -sum(matrix[i, j] for j in range(len(a)) if j != i)
            balls = (matrix * float(t)).exp().entries()
            if all(ball.rad() < 1e-20 * abs(ball.mid()) + 1e-323 for ball in balls):
                return np.reshape([number(ball.mid()) for ball in balls], a.shape)
    raise AssertionError("the oracle needs more bits")


def _worst(result, exact, sizes, roundoffs):
    """The largest error as a share of its bound. Near underflow, the bound stops shrinking."""
    assert result.shape == exact.shape
    u = roundoff(result.dtype)
    near_underflow = float(np.finfo(result.dtype).smallest_normal) / u
    shares = abs(result - exact) / np.maximum(sizes, near_underflow) / (16 * u * roundoffs)
    return float(np.nan_to_num(shares, nan=np.inf).max())


def share_of_bound(result, a, chosen=...):
    """How much of 16·u·(n + ‖A‖₁)·exp(M(A)) the worst of the chosen entries' errors uses."""
    a = a.astype(np.promote_types(a.dtype, float))
    exact, comparison = exact_entries(a), comparison_matrix(a)
    sizes = exact if np.array_equal(comparison, a) else exact_entries(comparison)
    return _worst(result[chosen], exact[chosen], sizes.real[chosen], len(a) + np.linalg.norm(a, 1))


def share_of_derivative_bound(derivative, a, e):
    """The same for the corner of exp([[A, E], [0, A]])."""
    n = len(a)
    block = np.block([[a, e], [0 * a, a]]).astype(np.result_type(a, e, float))
    exact, sizes = (exact_entries(x)[:n, n:] for x in (block, comparison_matrix(block)))
    return _worst(derivative, exact, sizes, 2 * n + np.linalg.norm(block, 1))


def share_of_generator_bound(result, a, axis=1, t=1.0):
    """How much of 16·u·(n + |ln p|)·p the worst probability's error uses."""
    exact = exact_entries(a, axis, t).real
    return _worst(result, exact, exact, len(a) + abs(np.log(np.maximum(exact, 1e-300))))


#: Matrices whose squarings overflow, or underflow where it matters.
OUT_OF_RANGE = {
    "a corner that passes overflow": 1e200 * np.eye(3, k=1) - 1000 * np.eye(3),
    "the same in single precision": (1e30 * np.eye(3, k=1) - 150 * np.eye(3)).astype("f4"),
    "underflow in balanced units": np.array([[-900, 1e250], [1e-250, -900]]),
    "growth after underflow": 600 * np.eye(4) + 1e-130 * np.eye(4, k=1),
    "a zero that should have grown": np.array([[0, 1e-190, 0], [0, 0, 1e-190], [0, 0, 250]]),
    "growth at a modest norm": (31 * np.eye(3) + 1e-21 * np.eye(3, k=1)).astype("f4"),
    "a growing rotation": np.array([[1e4, 2], [-2, 1e4]]),
    "a faster one in single precision": np.array([[1e9, 2], [-2, 1e9]], "f4"),
    "a growing phase": np.array([[900 + 2j, 1], [-1j, 900 + 4j]]),
    "two rates of growth and a decay": np.array(
        [[3000, -1, 1, 0], [0, 1000, 4, 0], [0, -4, 1000, 1], [0, 0, 0, -2.0]]
    ),
}


def assert_right_to_the_ends_of_the_range(result, a):
    """Each part is the right infinity, or is as right as the rounding of a's diagonal allows."""
    limits = np.finfo(a.dtype)
    tolerance = 16 * limits.epsneg * (len(a) + min(abs(a.diagonal()).max(), 3000))
    exact = exact_entries(a)
    for part in (np.real, np.imag):
        with np.errstate(over="ignore"):
            expected = part(exact).astype(limits.dtype)
        floor = tolerance * limits.smallest_normal / limits.epsneg
        np.testing.assert_allclose(part(result), expected, rtol=tolerance, atol=floor)
