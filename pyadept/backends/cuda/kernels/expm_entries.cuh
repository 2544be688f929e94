// Raising the plan until every entry is right, however small, by either of two arguments: it has
// terms to spare on the longest path, or its error is negligible beside the smallest entry.
// pyadept/reference/small_entries.py says the same in Python.

#include "expm_scaling.cuh"
#include "expm_series.cuh"

// The fields of EntryRules that depend on n. A method that has no rules has a least_budget of 0.
struct EntryRules {
    double least_budget, largest_scaled_norm, largest_diagonal, conserve_above;
    double crowded_above, crowded_halvings;
    double limits[MAX_LEVELS], short_limits[MAX_LEVELS];

    __device__ bool exist() const { return least_budget > 0; }
};

// The largest entry of X and of its real diagonal, and the smallest of some measure.
struct Extremes {
    Real largest = 0, diagonal = 0, smallest = LARGEST_REAL;

    // The smallest leaves out the diagonal, and an empty triangle, which stays exactly zero.
    __device__ void include(T x, Real measure, int i, int j, const Scaling& scaling) {
        bool counts = i < j ? scaling.has_upper : i > j && scaling.has_lower;
        Real own = i == j ? fabs(real_part(x)) : 0;
        *this = merged(*this, {largest_part(x), own, counts ? measure : LARGEST_REAL});
    }

    __device__ static Extremes merged(Extremes x, Extremes y) {
        return {fmax(x.largest, y.largest), fmax(x.diagonal, y.diagonal),
                fmin(x.smallest, y.smallest)};
    }

    __device__ bool is_zero() const { return smallest < largest * SMALLEST_NORMAL; }

    // log2 of the smallest as a share of the largest, and −∞ if that is zero or underflows.
    __device__ float log2_share() const {
        if (smallest >= largest) return 0;
        if (is_zero()) return log2f(0);
        int top = ilogb(largest), bottom = ilogb(smallest);  // the ratio may not fit a float
        return log2f(float(ldexp(smallest, -bottom) / ldexp(largest, -top))) + (bottom - top);
    }
};

// One entry of |X| + |X²|/2 + |X³|/6, at the largest norm in use and in the units of X.
__device__ Real three_terms(T x, T square, T cube, float norm, const EntryRules& rules) {
    Real factor = Real(rules.largest_scaled_norm) / Real(norm);
    Real rest = largest_part(square) / 2 + factor * largest_part(cube) / 6;
    return largest_part(x) + factor * rest;
}

// Lower bounds on the entries of exp(X) over the largest of X, and ‖X³‖ / ‖X‖³, all as log2.
struct Floors {
    float linear, cubic, shrinkage;
    float diagonal;  // log2 of the largest |Re X[i, i]|
    float largest;   // the largest entry of X itself
    bool has_powers_first, has_short_paths;

    __device__ Floors(Extremes of_x, int n, const Scaling& scaling)
        : linear(of_x.log2_share()), cubic(log2f(0)), shrinkage(0),
          diagonal(log2f(float(of_x.diagonal))), largest(of_x.largest) {
        bool has_zeros = of_x.is_zero();
        has_powers_first = n > POWERS_FIRST_ABOVE && has_zeros;
        has_short_paths = n > ALL_PATHS_UP_TO && has_zeros && !scaling.needs_long_paths();
    }

    __device__ void add_powers(Extremes of_terms, float norm, float norm_of_cube,
                               const EntryRules& rules) {
        cubic = of_terms.log2_share() - 2 * log2f(float(rules.largest_scaled_norm));
        shrinkage = fminf(log2f(norm_of_cube) - 3 * log2f(norm), 0);
    }
};

__device__ bool is_enough(const TaylorPlan& plan, const EntryRules& rules, const Floors& floors) {
    float log2_norm = plan.log2_norm + plan.exponent, log2_x = log2_norm - plan.squarings;
    const double* limits = floors.has_short_paths ? rules.short_limits : rules.limits;
    float limit = float(limits[min(plan.rung_index + plan.squarings, MAX_LEVELS - 1)]);
    if (plan.squarings >= plan.squarings_by_norm && log2_norm <= log2f(limit)) return true;

    // The error is one roundoff of X's largest entry at ‖X‖ = theta, and it falls like ‖Xᵐ‖.
    bool has_powers = floors.has_powers_first || plan.is_on_last_rung();
    int m = plan.rung().degree;
    float error = m * (log2_x - plan.rung().log2_theta);
    if (has_powers && m >= 3) error += m / 3 * floors.shrinkage;
    float entry = has_powers ? fmaxf(floors.linear, floors.cubic + 2 * log2_x) : floors.linear;
    float budget = fmaxf(log2f(float(rules.least_budget)), LOG2_BUDGET + log2_norm);
    return error < entry + budget - plan.squarings;
}

__device__ void raise_degree(TaylorPlan& plan, const EntryRules& rules, const Floors& floors) {
    while (rules.exist() && !plan.is_on_last_rung() && !is_enough(plan, rules, floors))
        ++plan.rung_index;
}

__device__ bool may_crowd(const TaylorPlan& plan, const EntryRules& rules) {
    return rules.exist() && plan.log2_norm + plan.exponent > log2f(rules.crowded_above);
}

// Whether a sum in the diagonal of X² has many ties, by the rule of reference/cancellation.py.
// x(i, j) gives an entry of X. Each thread takes some of the columns.
template <class Entries>
__device__ bool has_crowded_sums(Team team, Entries x, int n, const TaylorPlan& plan,
                                 const EntryRules& rules, const Floors& floors) {
    bool is_dominated = log2f(floors.largest) > plan.log2_norm + LOG2_DOMINANCE;
    int crowd = is_dominated ? CROWD : EVEN_CROWD;
    bool wanted = n > crowd && may_crowd(plan, rules);
    if (!team.any_in_block(wanted)) return false;
    Real roundoff = ROUNDOFF * floors.largest * floors.largest;  // of the largest square
    Real growth = ldexp(4 * CROWDED_TO, int(rules.crowded_halvings));
    int most_ties = 0;
#pragma unroll 1
    for (int j = team.rank(); wanted && j < n; j += team.size()) {
        auto term = [&](int i) { return size_of(x(i, j)) * size_of(x(j, i)); };
        int ties = 0;
#pragma unroll 1
        for (int i = 1; i < n; ++i) {
            Real own = term(i);
            if (!(own * growth * growth > roundoff)) continue;
            bool is_tie = false;
#pragma unroll 1
            for (int k = max(i - ROWS_COMPARED, 0); k < i && !is_tie; ++k)
                is_tie = fabs(own - term(k)) < 4 * roundoff;
            ties += is_tie;
        }
        most_ties = max(most_ties, ties);
    }
    return team.all(most_ties, Larger{}) > crowd;
}

__device__ void raise_plan(TaylorPlan& plan, const EntryRules& rules, const Floors& floors) {
    raise_degree(plan, rules, floors);
    while (rules.exist() && !is_enough(plan, rules, floors)) ++plan.squarings;
    float excess = floors.diagonal - log2f(float(rules.largest_diagonal));
    if (may_crowd(plan, rules)) excess += 1 + plan.has_crowded_sums * float(rules.crowded_halvings);
    while (rules.exist() && excess + (plan.exponent - plan.squarings) > 0) ++plan.squarings;
}
