"""The square root and the logarithm of one matrix, from products and solves alone.

Each result is checked. One that fails comes back as None, and is left to Schur's method.
"""

import math
from collections.abc import Sequence

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.roots import GROUP, Limits, limits
from pyadept.reference.scaling import sum_of_parts


@np.errstate(all="ignore")
def by_iteration(a: Array, takes_logarithm: bool) -> Array | None:
    """Return the logarithm or the square root of one matrix, or None if a check fails."""
    if not np.isfinite(a).all():
        return None
    # Pivoting would fill in a lower triangle's zeros. It leaves an upper triangle alone.
    is_lower = not np.triu(a, 1).any()
    upright = a.T if is_lower else a
    result = (logarithm if takes_logarithm else square_root)(upright, limits(a.dtype, len(a)))
    if result is None:
        return None
    # A row of the identity, as in a rigid motion or an absorbing state, gives f(1) times it.
    is_unit = (upright == identity(a)).all(axis=1)
    result[is_unit] = 0 if takes_logarithm else upright[is_unit]
    return result.T if is_lower else result


def logarithm(a: Array, limit: Limits) -> Array | None:
    """Take roots until a series converges quickly: log A = 2ˢ·log(A^(1/2ˢ))."""
    x: Array | None = a
    for n_roots in range(limit.roots + 1):
        if x is None:
            break
        # Divide out a power of two, but none for a mean from 1/2 to 2, so X − I stays exact.
        exponent = math.frexp(mean_eigenvalue(x))[1] - 1
        exponent = max(exponent + (exponent < 0), np.finfo(a.dtype).minexp)
        z = cayley(x * 2.0**-exponent)
        if (log := twice_atanh(z, limit)) is not None:
            if square_bound(z) > limit.cancellation * norm(z):
                break
            return np.asarray(2**n_roots * (log + exponent * math.log(2) * identity(a)))
        x = square_root(x, limit)
    return None


def cayley(x: Array) -> Array:
    """Return Z = (X + I)⁻¹·(X − I), for which log X = 2·atanh(Z). It is small if X is near I."""
    return solve(x + identity(x), x - identity(x))


def twice_atanh(z: Array, limit: Limits) -> Array | None:
    """Return 2·(Z + Z³/3 + Z⁵/5 + …), or None if that takes too many terms."""
    tail = sum_series(limit.log_series, z @ z, limit)
    return None if tail is None else 2 * (z + z @ tail)


def square_root(a: Array, limit: Limits) -> Array | None:
    """Iterate to a root, and correct it until its residual is as small as rounding allows."""
    x = iterate_to_root(a, limit)
    for _ in range(limit.corrections + 1):
        if x is None or not (bound := square_bound(x)) / limit.cancellation <= norm(a):
            break
        residual = x @ x - a
        excess = norm(residual) / bound / limit.residual
        if excess <= 1:
            return x
        # The correction needs only the digits that remove the excess.
        tolerance = max(0.5 / float(excess), math.sqrt(np.finfo(a.dtype).epsneg))
        error = solve_sylvester(x, residual, tolerance, limit)
        x = None if error is None else x - error
    return None


def iterate_to_root(a: Array, limit: Limits) -> Array | None:
    """Run the Denman–Beavers iteration, in which Y tends to √A and Z to its inverse.

    Y·(Z·Y)^(−1/2) is √A at every step, so a series can finish once Z·Y is near a multiple of I.
    For the number 9 without scaling, (Y, Z) goes from (9, 1) to (5, 5/9), and then to (3.4, 0.378).
    Z·Y goes from 9 to 2.78 and 1.28, and 3.4/√1.28 is 3.
    """
    y, z, product, gain = a, identity(a), a, 1.0
    for n_steps in range(limit.steps + 1):
        mean, is_first = mean_eigenvalue(product), n_steps == 0
        tail = sum_series(limit.root_series, identity(a) - product / mean, limit)
        if mean > 0 and tail is not None:
            mu = 1 / math.sqrt(mean)  # dividing by the mean is a last scaling
            root: Array = mu * (y + y @ tail)
            return root if is_first or gain * max(mu, 1 / mu) < limit.gain else None
        if not gain < limit.gain:
            return None

        y_inverse, z_inverse = invert(y), z if is_first else invert(z)
        mu = np.sqrt(balancing_factor(y, y_inverse) * balancing_factor(z, z_inverse))
        if not is_first:
            gain *= 2 * max(mu, 1 / mu)
        elif not determinant_condition(a, y_inverse) < limit.condition:
            return None
        y, z = (mu * y + z_inverse / mu) / 2, (mu * z + y_inverse / mu) / 2
        product = z @ y
    return None


def solve_sylvester(x: Array, residual: Array, tolerance: float, limit: Limits) -> Array | None:
    """Solve X·E + E·X = R. The sign iteration takes [[X, R], [0, −X]] to [[I, 2·E], [0, −I]]."""
    gain: Array | float = 1.0
    while gain < limit.gain**2:
        inverse = invert(x)
        mu = balancing_factor(x, inverse)
        residual = (mu * residual + inverse @ residual @ inverse / mu) / 2
        x = (mu * x + inverse / mu) / 2
        if norm(x - identity(x)) <= tolerance:
            return np.asarray(residual / 2)
        gain *= 2 * max(mu, 1 / mu)
    return None


def sum_series(coefficients: Sequence[float], w: Array, limit: Limits) -> Array | None:
    """Return Σ cₖ·Wᵏ to a roundoff, or None if that takes more terms than there are.

    This is the method of Paterson and Stockmeyer: Horner's rule in W⁴, with cubics in W as its
    coefficients. ‖W⁴‖ sets the length, and can be far below ‖W‖⁴.
    """
    square = w @ w
    fourth = square @ square
    size = norm(fourth)
    if not size <= limit.reach[-1]:
        return None
    powers = np.array([identity(w), w, square, w @ square])
    n_groups = 1 + sum(size > reach for reach in limit.reach)
    groups = np.array(coefficients, w.dtype).reshape(-1, GROUP)[:n_groups]
    total: Array = np.tensordot(groups[-1], powers, 1)
    for group in groups[-2::-1]:
        total = np.tensordot(group, powers, 1) + fourth @ total
    return total


def determinant_condition(a: Array, inverse: Array) -> Array:
    """Return how much det A can magnify relative changes of the entries, whatever their scales."""
    return np.asarray((sum_of_parts(a) * sum_of_parts(inverse).mT).sum(axis=(-2, -1)))


def balancing_factor(x: Array, inverse: Array) -> Array:
    """Return the μ that gives μ·X and its inverse the same norm."""
    return np.asarray(np.sqrt(norm(inverse)) / np.sqrt(norm(x)))


def norm(x: Array) -> Array:
    """Return the 1-norm, with |Re x| + |Im x| for |x|."""
    return np.asarray(sum_of_parts(x).sum(axis=0).max())


def square_bound(x: Array) -> Array:
    """Return ‖|X|·|X|‖, which is what ‖X²‖ would be if nothing cancelled."""
    sizes = sum_of_parts(x)
    return np.asarray((sizes.sum(axis=0) @ sizes).max())


def mean_eigenvalue(x: Array) -> float:
    """Return the real part of the trace, over n."""
    return float(x.trace().real / len(x))


def identity(like: Array) -> Array:
    """Return the identity of a matrix's size and type."""
    return np.eye(like.shape[-1], dtype=like.dtype)


def solve(a: Array, b: Array) -> Array:
    """Return A⁻¹·B for a matrix A or a stack of them, with NaN where a pivot is zero."""
    try:
        return np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        return np.full_like(b, np.nan) if a.ndim == 2 else np.array([solve(x, b) for x in a])


def invert(a: Array) -> Array:
    """Return A⁻¹, or NaN if a pivot is zero."""
    return solve(a, identity(a))
