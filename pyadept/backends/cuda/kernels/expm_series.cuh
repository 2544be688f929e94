// The Taylor schemes, the choice of degree and squarings, and the diagonal's part in a squaring.
// pyadept/reference/planner.py and reference/exponential.py say the same in Python.

#include "scalar.cuh"

constexpr int N_POWERS = 3;  // X, X² and X³. Step k adds its result Yₖ₊₁ to these terms.

// A linear combination of I and the terms X, X², X³, Y₁ and Y₂.
struct Weights {
    Real identity, of_term[N_POWERS + N_STEPS - 1];

    // One entry of the combination. term(k) gives that entry of the k-th term.
    template <class Term> __device__ T combine(int step, bool on_diagonal, Term term) const {
        T sum{};
#pragma unroll
        for (int k = N_POWERS + N_STEPS - 2; k >= 0; --k)  // the small terms come first
            if (k < N_POWERS + step) sum = multiply_add(of_term[k], term(k), sum);
        return on_diagonal ? sum + identity : sum;
    }
};

// A scheme is data, so neighbouring matrices of different degrees run the same instructions.
// All end at the last step: a short one starts late, and has zero weights until then.
struct Rung {
    float log2_theta;
    int degree, n_powers, first_step;
    Real linear;
    struct {
        Weights left, right, addend;
    } steps[N_STEPS];
};

struct Ladder {
    int n_rungs;
    Rung rungs[MAX_RUNGS];
};

#include "ladders.cuh"  // generated from pyadept/core/ladders.py: defines LADDERS

// The degree and the number of squarings for the matrix 2^exponent · X.
struct TaylorPlan {
    int method, rung_index, exponent, squarings_by_norm, squarings;
    float log2_norm;  // of X
    bool has_crowded_sums = false;  // with many terms that all round the same way

    // Take the cheapest scheme that covers the norm of X, or else the last, with squarings.
    __device__ TaylorPlan(int method, int exponent, float norm)
        : method(method), rung_index(0), exponent(exponent), log2_norm(log2f(norm)) {
        while (halvings(log2_norm) > 0 && !is_on_last_rung()) ++rung_index;
        squarings = squarings_by_norm = halvings(log2_norm);
    }

    __device__ bool is_on_last_rung() const { return rung_index == LADDERS[method].n_rungs - 1; }

    // Whether the norm is so large that squarings must be checked for cancellation and overflow.
    __device__ bool may_have_hump() const { return log2_norm + exponent > LOG2_HUMP_NORM; }

    // Whether a squaring needs extra digits. `widening` is the rules' crowded_halvings.
    __device__ bool is_crowded(int done, float widening) const {
        float log2_size = log2_norm + (exponent - squarings + done);
        return has_crowded_sums && LOG2_CROWDED_FROM - widening <= log2_size &&
               log2_size < LOG2_CROWDED_TO + widening;
    }

    // The truncation error depends on the norms of X² and X³, which can ask for fewer squarings.
    __device__ void save_squarings(float norm_of_square, float norm_of_cube) {
        int by_powers = halvings(fmaxf(log2f(norm_of_square) / 2, log2f(norm_of_cube) / 3));
        squarings = min(squarings, max(by_powers, squarings - MAX_SAVED_SQUARINGS));
    }

    __device__ const Rung& rung() const { return LADDERS[method].rungs[rung_index]; }

    // The series is evaluated at scale() · X.
    __device__ Real scale() const { return ldexp(Real(1), exponent - squarings); }

  private:
    __device__ int halvings(float log2_size) const {
        return int(fmaxf(0, ceilf(log2_size - rung().log2_theta) + exponent));
    }
};

// The running exponential is G + diag(ones), where each of the ones is 1 or 0, and the two are
// never added until the end: the sum would round away the small part of an entry near 1. Once an
// entry has decayed below one half it is the 1 that would swamp it, so that moves into G.
__device__ void settle_diagonal(T& g, Real& one) {
    Real kept = real_part(g) + one > Real(0.5) ? 1 : 0;
    g = g + (one - kept);
    one = kept;
}
