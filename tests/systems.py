"""What the tests of the solvers share."""

import numpy as np

from pyadept.backends.cpu.factors import MAX_IN_KERNELS
from pyadept.linalg import lu_factor, lu_solve

DTYPES = ["float32", "float64", "complex64", "complex128"]
LAPACK_SIZE = MAX_IN_KERNELS + 3


def gaussian(rng, shape, dtype):
    x = rng.normal(size=shape)
    return (x + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def whole_numbers(rng, shape, dtype):
    parts = rng.integers(-9, 10, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def singular_families(rng, count, n, dtype):
    """Stacks that are exactly singular, but for the generators, whose diagonal is rounded."""
    shape, eye = (count, n, n), np.eye(n, dtype=dtype)

    def of_rank(rank):
        left, right = whole_numbers(rng, (2, count, n, rank), dtype)
        return left @ right.mT

    def with_dependent_row(a):
        a[:, 0] = 3 * a[:, 1] + 5 * a[:, -1]
        return a[:, rng.permutation(n)]

    def generator(rates):
        rates = rates.astype(dtype) * (1 - eye)
        return rates - eye * rates.sum(axis=-1, keepdims=True)

    scales = (2.0 ** rng.integers(-20, 20, (count, n, 1))).astype(dtype)
    is_kept = (rng.random(shape) < 3 / n) | (eye == 1)
    steps = np.eye(n, k=1) + 3 * np.eye(n, k=-1)
    return {
        "rank n - 1": of_rank(n - 1),
        "half rank": of_rank(n // 2),
        "equal columns": gaussian(rng, shape, dtype)[..., rng.permutation([*range(n - 1), 0])],
        "all columns equal": gaussian(rng, (count, n, 1), dtype).repeat(n, axis=-1),
        "sparse": with_dependent_row(whole_numbers(rng, shape, dtype) * is_kept),
        "scaled rows": scales * of_rank(n - 1),
        "scaled columns": scales.mT * of_rank(n - 1),
        "generator": generator(rng.random(shape)),
        # Its null vector spans many orders of magnitude, so that no pivot need be small.
        "birth and death": generator(rng.random(shape) * steps).mT,
    }


def with_condition(rng, count, n, dtype, condition):
    """A stack with three kinds of spectrum, all with this condition number."""
    left, right = np.linalg.qr(gaussian(rng, (2, 3, count, n, n), np.result_type(dtype, float))).Q
    powers = np.array([np.linspace(0, 1, n), np.arange(n) == n - 1, np.arange(n) > 0])
    return (left * condition ** -powers[:, None, None] @ right).astype(dtype)


def through_factors(a, b, **options):
    return lu_solve(lu_factor(a), b, **options)


def backward_errors(a, x, b):
    """‖b − a·x‖ / (‖a‖·‖x‖ + ‖b‖) for each column, in ε, with the residual in higher precision."""
    epsilon = np.finfo(x.dtype).eps
    wide = np.promote_types(x.dtype, np.float64 if epsilon > 1e-10 else np.longdouble)
    a, x, b = (operand.astype(wide) for operand in (a, x, b))
    residual, x_size, b_size = (abs(v).max(axis=-2, initial=0) for v in (b - a @ x, x, b))
    scale = abs(a).sum(axis=-1).max(axis=-1, initial=0)[..., None] * x_size + b_size
    return residual / np.where(scale == 0, 1, scale) / epsilon


def assert_solves(a, x, b):
    assert np.all(backward_errors(a, x, b) <= 2 + a.shape[-1] / 16)


def wilkinson(n):
    a = np.eye(n) - np.tri(n, k=-1)
    a[:, -1] = 1
    return a


def growing_families(rng, n, dtype):
    """Well-conditioned matrices of an even size, whose entries grow under partial pivoting."""
    noisy = wilkinson(n) + np.tri(n, k=-1) * rng.uniform(0, 0.1, (n, n))
    noisy[:, -2:] = rng.uniform(0.5, 1, (n, 2))
    # Foster (1994): a Volterra equation by the trapezoidal rule, with k·h = 2/3.
    foster = np.eye(n) * 2 / 3 - np.tri(n, k=-1) * 2 / 3
    foster[0, 0], foster[1:, 0], foster[:, -1] = 1, -1 / 3, foster[:, -1] - 1 / 6
    # Wright (1993): a boundary value problem by multiple shooting.
    wright = np.eye(n) - np.kron(np.eye(n // 2, k=-1), [[0.95, 0.9], [0.9, 0.95]])
    wright[:2, -2:] = np.eye(2)
    families = np.array([wilkinson(n), noisy, foster, wright, np.linalg.qr(wilkinson(n)).Q])
    phases = np.exp(1j * rng.uniform(0, 7, n)) if np.dtype(dtype).kind == "c" else 1
    return (families * phases).astype(dtype)
