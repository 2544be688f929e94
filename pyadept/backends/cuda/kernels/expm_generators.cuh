// Keeping the exponential of a Markov generator stochastic, as pyadept/reference/generators.py
// does. A *line* is a row or a column. It is *closed* if it sums to zero, and so do all that it
// leads to.

#include "expm_cancellation.cuh"
#include "expm_entries.cuh"

enum Lines : char { NO_LINES, ROWS, COLUMNS };

// A line's mark is CLOSED, or else the fewest steps from it to a leak.
constexpr int CLOSED = -1;

struct Sum {
    __device__ int operator()(int x, int y) const { return x + y; }
};

// Whether row k of a matrix misses a sum of zero by more than rounding explains.
__device__ bool has_leak(Matrix a, int n, int k) {
    CompensatedSum<Real> sum;
    Real n_rates = 0;
#pragma unroll 1
    for (int j = 0; j < n; ++j) {
        sum.add_product(1, real_part(a(k, j)));
        n_rates += j != k && !is_zero(a(k, j));
    }
    Real roundoffs = GENERATOR_ROUNDOFFS + 2 * sqrt(n_rates);
    return !(fabs(sum.total()) <= roundoffs * ROUNDOFF * largest_part(a(k, k)));
}

// Mark the rows of a matrix, and return how many rates the closed ones hold. Each thread takes
// some of the rows. Teams for which it is not wanted just join the barriers.
__device__ int mark_rows(Team team, bool wanted, Matrix a, int n, int* marks) {
    auto for_my_rows = [&](auto body) {
#pragma unroll(ALONE ? TILE : 1)
        for (int k = team.rank(); k < n; k += team.size())
            if (wanted) body(k);
    };
    bool has_changed = false;
    for_my_rows([&](int k) {
        marks[k] = has_leak(a, n, k) ? 0 : CLOSED;
        has_changed |= marks[k] != CLOSED;
    });
    for (int steps = 0; team.any_in_block(has_changed); ++steps) {
        has_changed = false;
#pragma unroll(ALONE ? TILE : 1)
        for (int first = 0; first < n; first += team.size()) {
            int k = first + team.rank();
            bool leads_to_leak = false;
            if (wanted && k < n && marks[k] == CLOSED)
#pragma unroll(ALONE ? TILE : 1)
                for (int j = 0; j < n; ++j) leads_to_leak |= marks[j] == steps && !is_zero(a(k, j));
            team.sync();  // nobody writes a mark while another thread reads it
            if (leads_to_leak) marks[k] = steps + 1, has_changed = true;
            team.sync();
        }
    }
    int held = 0;
    for_my_rows([&](int k) {
#pragma unroll 1
        for (int j = 0; j < n; ++j) held += marks[k] == CLOSED && j != k && !is_zero(a(k, j));
    });
    return team.all(held, Sum{});
}

__device__ Matrix lines_as_rows(Matrix a, int lines) {
    return lines == ROWS ? a : Matrix{a.first, a.column_step, a.row_step};
}

// Whether t·a has rates of one sign, and so large a norm that closed lines would need care.
__device__ bool may_conserve(const Scaling& scaling, const TaylorPlan& plan,
                             const EntryRules& rules) {
    return rules.exist() && scaling.sign > 0 &&
           plan.log2_norm + plan.exponent > log2f(float(rules.conserve_above));
}

// Mark the rows of a matrix, or its columns if the closed ones hold more rates, and say which.
__device__ Lines mark_lines(Team team, bool wanted, Matrix a, int n, int* marks) {
    Lines lines = NO_LINES;
    int most_held = 0;
    // The columns come first, and once more in a third turn if the rows were no better.
#pragma unroll 1
    for (int turn = 0; turn < 3 && team.any_in_block(wanted); ++turn) {
        Lines tried = turn == 1 ? ROWS : COLUMNS;
        int held = mark_rows(team, wanted, lines_as_rows(a, tried), n, marks);
        if (held > 0 && held >= most_held) lines = tried, most_held = held;
        if (turn == 1) wanted = lines == COLUMNS;
    }
    return lines;
}

// The marks take the place of the balancing exponents. So a balanced matrix gets none, and is left
// to expm_extended.cu.
__device__ Lines conserved_lines(Team team, Matrix a, int n, const Scaling& scaling,
                                 const TaylorPlan& plan, const EntryRules& rules, int* marks) {
    bool wanted = may_conserve(scaling, plan, rules) && !scaling.is_balanced;
    return mark_lines(team, wanted, a, n, marks);
}

// Make line k of G + diag(ones) sum to 1. If it has its one, the diagonal of G becomes minus the
// rest, which keeps a small chance of leaving exact. If not, that would cancel, so it is divided.
__device__ void conserve(T* line, Index stride, int n, int k, Real one) {
    Real rest = 0;
#pragma unroll(ALONE ? TILE : 1)
    for (int j = 0; j < n; ++j)
        if (j != k) rest += real_part(line[j * stride]);
    if (one == 1) {
        line[k * stride] = T{-rest};
        return;
    }
    Real factor = 1 / (rest + real_part(line[k * stride]));
#pragma unroll(ALONE ? TILE : 1)
    for (int j = 0; j < n; ++j) line[j * stride] = line[j * stride] * factor;
}

// What a generator's result shows of the rounding that its squarings have piled up.
// pyadept/reference/generators.py explains the estimate.
struct Drift {
    Real least_change = 1;
    int most_ties = 0, equal_steps = 0;

    // Take in state k of A: whether it is left at the same rate as one of those just before it.
    __device__ void include_step(Matrix a, int k) {
        Real rate = largest_part(a(k, k));
        bool is_tie = false;
#pragma unroll 1
        for (int j = max(k - ROWS_COMPARED, 0); j < k; ++j)
            is_tie |= fabs(rate - largest_part(a(j, j))) < TIE * largest_part(a(j, j));
        equal_steps += is_tie;
    }

    // Take in the terms of (P²)[k, k], for a result P whose rows are `pitch` apart.
    __device__ void include(const T* p, Index pitch, int n, int k) {
        Real own = real_part(p[k * pitch + k]), total = 0, last = 0;
        if (!(own >= SMALLEST_NORMAL)) return;
        int ties = 0;
#pragma unroll(ALONE ? TILE : 1)
        for (int j = 0; j < n; ++j) {
            Real term = real_part(p[k * pitch + j]) / own * (real_part(p[j * pitch + k]) / own);
            ties += fabs(term - 1) < TIE || fabs(term - last) < TIE * last;
            last = term, total += term;
        }
        *this = merged(*this, {total * own, ties, 0});
    }

    __device__ static Drift merged(Drift x, Drift y) {
        return {fmin(x.least_change, y.least_change), max(x.most_ties, y.most_ties),
                x.equal_steps + y.equal_steps};
    }

    __device__ bool is_too_much(int n, int squarings, bool is_triangular) const {
        float decay = fmaxf(-exponent_of(least_change) * 0.6931472f, 1);
        int waiting = squarings - ilogb(decay);
        float drift = (DRIFT + DRIFT_PER_TIE * most_ties) * (waiting + DECAYING_SQUARINGS);
        float steps = fminf(equal_steps, sqrtf(ldexp(0.25f, waiting)));
        float error = (drift + DRIFT_PER_STEP * steps) * decay;
        return (!is_triangular && error > PROMISE * (n + decay)) || squarings > MAX_PLAIN_SQUARINGS;
    }
};
