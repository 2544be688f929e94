// Record: each matrix's plan, and whether expm_extended.cu must compute it again.

#include "expm_generators.cuh"

// tests/cuda/test_plans.py describes the same fields to NumPy.
struct Record {
    short squarings;
    char degree;
    char is_lost : 2, is_triangular : 2, may_conserve : 2;
};
static_assert(sizeof(Record) == 4);

// Whether a result has overflowed, or has an entry that underflow may have spoilt, by the rule
// of pyadept/reference/extended_range.py.
struct RangeCheck {
    Real smallest = LARGEST_REAL, largest = 1;  // the smallest is not zero
    bool has_zero = false, has_overflowed = false;

    __device__ void include(T x) {
        Real size = largest_part(x);
        *this = merged(*this, {size > 0 ? size : LARGEST_REAL, size, size == 0, !is_finite(x)});
    }

    __device__ static RangeCheck merged(RangeCheck x, RangeCheck y) {
        return {fmin(x.smallest, y.smallest), fmax(x.largest, y.largest), x.has_zero || y.has_zero,
                x.has_overflowed || y.has_overflowed};
    }

    // `peak` is the largest entry that a squaring has met.
    __device__ Record record(const Scaling& scaling, const TaylorPlan& plan,
                             const EntryRules& rules, Real peak, bool has_drifted) const {
        bool has_rates = may_conserve(scaling, plan, rules);
        Real slices = ldexp(Real(1), plan.squarings);
        Real gain = fmax(peak * peak, largest) * (slices * ROUNDOFF > 1 ? slices : 1);
        Real doubtful = gain * SMALLEST_NORMAL;
        bool has_lost_zero = has_zero && (scaling.is_spread || smallest * smallest < doubtful);
        bool is_at_risk = scaling.is_balanced || gain * ROUNDOFF > 1;
        bool is_lost = has_overflowed || has_drifted || (has_rates && scaling.is_balanced) ||
                       (is_at_risk && (smallest < doubtful || has_lost_zero));
        return {short(plan.squarings), char(plan.rung().degree), is_lost, scaling.is_triangular(),
                has_rates};
    }
};
