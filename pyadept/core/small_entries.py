"""The constants and tables that make every entry of an exponential right, however small.

Think of A as a graph, with a step from i to j wherever A[i, j] is not zero. An entry that is d
steps away first appears in the term Aᵈ/d!, so a polynomial of degree m has only m − d terms left
for it. A plan that is good enough for the norm can therefore give such an entry no right digit.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pyadept.core.dtypes import Array, DType
from pyadept.core.ladders import MAX_SAVED_SQUARINGS, Method, Rung, derivative_ladder, ladder

#: Each entry errs by at most PROMISE · (n + ‖A‖) roundoffs, and a generator's probability p by at
#: most PROMISE · (n + |ln p|).
PROMISE = 16.0

#: Truncating the series may change an entry by BUDGET · max(2n, ‖A‖) roundoffs. The rest of the
#: promise is left for rounding.
BUDGET = 4.0

#: Up to this size, every path counts. A larger matrix pays up to ten squarings for its longest
#: paths, so if it has zeros and mixed signs, only paths of SHORT_PATH steps count.
ALL_PATHS_UP_TO = 64
SHORT_PATH = 8

#: A link below this share of the largest may hide a long path, so then all paths count after all.
WEAK_LINK = 1e-8

#: A larger matrix that has zeros forms A² and A³ before it chooses a degree. A smaller one
#: cannot, since the CPU must know its degree to choose the matrices that share its SIMD lanes.
POWERS_FIRST_ABOVE = 20

#: The diagonal of X stays within this share of theta. At −theta, the cancellation in 1 + (eˣ − 1)
#: costs up to 20 roundoffs for each unit of decay, and at this share it was measured at 11.
DIAGONAL_SHARE = 0.85

#: Equal terms of a sum all round the same way, which was measured to cost up to 2·n·‖A‖ roundoffs.
#: That can pass the promise above this size, at a norm over CROWDED_NORM · n / (n − CROWDED_ABOVE).
#: There X's diagonal is halved once more, which is enough for all but *crowded* matrices.
CROWDED_ABOVE, CROWDED_NORM = 7, 12.0

#: A *tie* is a term that rounds like one of the ROWS_COMPARED before it. A matrix is crowded if a
#: sum in A² has over EVEN_CROWD ties, or over CROWD while one entry has DOMINANCE of the norm.
ROWS_COMPARED, EVEN_CROWD, CROWD, DOMINANCE = 8, 64, 10, 1 / 3

#: Its squares are formed with extra digits, where they start from a norm within CROWDED_STEPS.
#: Before those the products are too small to matter, and after them few squarings magnify them.
CROWDED_STEPS = (0.2, 6.4)

#: Each doubling of n from here widens that range, and halves a crowded diagonal again. It ends at
#: the longest run of terms that BLAS adds up in one go.
CROWD_DOUBLES_FROM, LONGEST_RUN = 24, 384

#: A generator's sums are restored after each squaring if its norm is above 2 + n/2, or above
#: this. Until then they drift by less than the rounding of n terms, and cannot reach 1 + u.
ALWAYS_CONSERVE_ABOVE = 12.0

#: A row or column of a generator sums to zero within this many roundoffs of its diagonal entry,
#: plus 2√k for its k rates, which is what adding them up loses. Any more is a real leak.
GENERATOR_ROUNDOFFS = 8.0

#: At equilibrium each squaring repeats the same rounding errors, up to 3.5 roundoffs at n = 24.
#: A generator that needs more squarings than this is redone in the extended range, which does not.
MAX_PLAIN_SQUARINGS = 60

#: Before equilibrium they change a slow rate, each time by up to DRIFT roundoffs, and by more for
#: each tie: a term that is equal to others within TIE, and so rounds as they do. The squarings
#: during the decay itself count as DECAYING_SQUARINGS more. These cover the worst that was measured
#: on clusters of 2 to 200 states.
DRIFT, DRIFT_PER_TIE, TIE, DECAYING_SQUARINGS = 0.75, 0.125, 2.0**-12, 4

#: A way out that takes many equal steps has the same error in each of them. Its rate then changes
#: by up to this many roundoffs for each step, as measured on random walks of 3 to 64 states.
DRIFT_PER_STEP = 4.0

#: The length of a table of limits, which is enough for n up to a million.
MAX_LEVELS = 32


class EntryRules(NamedTuple):
    """What a planner needs to know about matrices of one size and type.

    A plan's *level* is its rung plus its squarings. `limits[level]` is the largest 1-norm at
    which that level is enough for every path, and `short_limits` is the same where only short
    paths count. A limit is infinite where the norm's own plan asks for as much.
    """

    limits: tuple[float, ...]
    short_limits: tuple[float, ...]
    least_budget: float
    largest_scaled_norm: float  #: no series is evaluated at a larger 1-norm
    largest_diagonal: float
    conserve_above: float
    crowded_above: float = math.inf  #: the 1-norm past which crowded sums get care
    crowded_halvings: int = 0  #: the further halvings of a crowded diagonal
    crowded_steps: tuple[float, float] = CROWDED_STEPS
    crowd: int = CROWD
    even_crowd: int = EVEN_CROWD
    dominance: float = DOMINANCE
    budget: float = BUDGET
    all_paths_up_to: int = ALL_PATHS_UP_TO
    weak_link: float = WEAK_LINK
    max_plain_squarings: int = MAX_PLAIN_SQUARINGS
    powers_first_above: int = POWERS_FIRST_ABOVE
    generator_roundoffs: float = GENERATOR_ROUNDOFFS
    promise: float = PROMISE
    drift: float = DRIFT
    drift_per_tie: float = DRIFT_PER_TIE
    drift_per_step: float = DRIFT_PER_STEP
    tie: float = TIE
    decaying_squarings: int = DECAYING_SQUARINGS


@lru_cache(maxsize=512)
def entry_rules(method: Method | None, dtype: DType, n: int) -> EntryRules | None:
    """Return the rules for a method's exponential of n×n matrices, or for None the derivative's.

    "bbc" has none: it is the published algorithm, which plans for the norm alone.

    Five steps need degree 8 at the least, and a norm far below its usual threshold of 0.05:

    >>> [round(limit, 4) for limit in entry_rules("sastre", np.dtype("float64"), 6).limits[:6]]
    [0.0, 0.0, 0.0, 0.0006, 0.061, 0.9581]
    """
    if method == "bbc":
        return None
    rungs = derivative_ladder(dtype) if method is None else ladder(method, dtype)
    steps, conserve_above = max(n - 1, 0), min(2 + n / 2, ALWAYS_CONSERVE_ABOVE)
    short_steps = steps if n <= ALL_PATHS_UP_TO else SHORT_PATH
    crowded_above = CROWDED_NORM * n / (n - CROWDED_ABOVE) if n > CROWDED_ABOVE else math.inf
    doublings = math.ceil(math.log2(max(min(n, LONGEST_RUN) / CROWD_DOUBLES_FROM, 1)))
    if method is None:  # the derivative is a corner of exp([[A, E], [0, A]])
        n, steps, short_steps = 2 * n, 2 * steps + 1, 2 * short_steps + 1
    least_budget = BUDGET * 2 * n
    limits = {d: _path_limits(rungs, dtype, least_budget, d) for d in {steps, short_steps}}
    largest = rungs[-1].theta * 2**MAX_SAVED_SQUARINGS
    diagonal = DIAGONAL_SHARE * ladder("sastre", dtype)[-1].theta
    return EntryRules(
        limits=limits[steps],
        short_limits=limits[short_steps],
        least_budget=least_budget,
        largest_scaled_norm=largest,
        largest_diagonal=diagonal,
        conserve_above=conserve_above,
        crowded_above=crowded_above,
        crowded_halvings=doublings,
        crowded_steps=(CROWDED_STEPS[0] / 2**doublings, CROWDED_STEPS[1] * 2**doublings),
    )


def _path_limits(
    rungs: Sequence[Rung], dtype: DType, least_budget: float, steps: int
) -> tuple[float, ...]:
    """Find the largest norm at which each level keeps a path of `steps` steps within the budget.

    With s squarings, time is cut into N = 2**s slices, and a polynomial of degree m misses every
    way in which m + 1 factors of X = A/N fall into one slice. Let k of those be steps of the
    path, each of which lands in that slice with chance 1/N. The relative error is then at most

        N · exp(‖X‖) · Σₖ C(steps, k) · N⁻ᵏ · ‖X‖^(m + 1 − k) / (m + 1 − k)!
    """
    levels = np.arange(MAX_LEVELS)
    rung = np.minimum(levels, len(rungs) - 1)
    slices = 2.0 ** (levels - rung)
    theta = np.array([r.theta for r in rungs])[rung]
    terms = np.array([r.scheme.degree + 1 for r in rungs])[rung]

    k = np.arange(terms[-1] + 1)
    powers = np.maximum(terms[:, None] - k, 0)
    ways = np.array([float(math.comb(steps, int(each))) for each in k]) * (k <= terms[:, None])
    weights = ways * slices[:, None] ** (1.0 - k) / np.cumprod(np.maximum(k, 1.0))[powers]
    roundoff = float(np.finfo(dtype).epsneg)

    def fits(x: Array) -> Array:
        error = np.exp(x) * np.vecdot(weights, x[:, None] ** powers)
        return np.asarray(error <= roundoff * np.maximum(least_budget, BUDGET * slices * x))

    # Bisect on the exponent of ‖X‖, for all levels at once, to within about 1%.
    x = theta * 2.0**-64
    for bits in 2.0 ** np.arange(5, -7, -1):
        x = np.where(fits(x * 2**bits), x * 2**bits, x)
    x = np.where(fits(theta), theta, np.where(fits(x), x, 0))
    n_needed = max([len(rungs) - 2, *levels[x < theta]]) + 1
    return tuple(np.where(levels < min(n_needed, MAX_LEVELS - 1), slices * x, np.inf).tolist())
