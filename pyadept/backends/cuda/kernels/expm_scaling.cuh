// The steps before and after the series: special cases, and exact scaling by powers of two.
// pyadept/reference/scaling.py and the top of reference/exponential.py say the same in Python.
// To save passes over the matrix, balancing here sizes a complex entry by its larger part, and is
// kept if it lowers the largest exponent. That can change a borderline plan, but any D is exact.

#include "team.cuh"
#include "walk.cuh"

// The range, pattern and signs of a matrix's entries, gathered in one pass.
struct Survey {
    Real largest = 0, smallest = LARGEST_REAL;  // the smallest is nonzero and off the diagonal
    bool has_upper = false, has_lower = false, has_non_finite = false;
    bool has_positive = false, has_negative = false;  // off the diagonal; complex counts as both

    __device__ void include(T x, int i, int j) {
        if (is_zero(x)) return;
        Real size = largest_part(x), rate = i == j ? 0 : real_part(x);
        bool is_complex = imag_part(x) != 0;
        *this = merged(*this, {size, i == j ? LARGEST_REAL : size, j > i, i > j, !is_finite(x),
                               rate > 0 || is_complex, rate < 0 || is_complex});
    }

    __device__ static Survey merged(Survey x, Survey y) {
        return {fmax(x.largest, y.largest),           fmin(x.smallest, y.smallest),
                x.has_upper || y.has_upper,           x.has_lower || y.has_lower,
                x.has_non_finite || y.has_non_finite, x.has_positive || y.has_positive,
                x.has_negative || y.has_negative};
    }
};

// floor(log2(size)), but never so low that 2^-exponent overflows.
__device__ int exponent_of(Real size) { return max(ilogb(size), MIN_EXPONENT); }

// One of the caller's times, as unit · 2^exponent. They come in double precision, whose range a
// matrix in single precision would not have. Without times, the address is null.
struct Time {
    double re = 1, im = 0;

    __device__ explicit Time(Matrix time) {
        const double* parts = reinterpret_cast<const double*>(time.first);
        if (parts) re = parts[0], im = sizeof(T) > sizeof(Real) ? parts[1] : 0;
    }

    __device__ bool is_finite() const { return isfinite(re) && isfinite(im); }
    __device__ int exponent() const { return max(ilogb(fmax(fabs(re), fabs(im))), -1074); }
    __device__ T unit() const { return number<T>(ldexp(re, -exponent()), ldexp(im, -exponent())); }

    // A real t is kept real, or its zero imaginary part would turn an infinite x into NaN.
    __device__ T times(T x) const {
        double x_re = real_part(x), x_im = imag_part(x);
        if (im == 0) return number<T>(re * x_re, re * x_im);
        return number<T>(re * x_re - im * x_im, re * x_im + im * x_re);
    }
};

// Find log2 of a diagonal D that evens out D⁻¹·(t·a)·D, by Osborne's iteration on exponents, and
// return the exponent of the largest entry of D⁻¹·a·D. Other teams just join the barriers.
__device__ int balance(Team team, bool wanted, Matrix a, int n, int t_exponent, int* d) {
    // The highest exponent in row i, or in column i. An entry of 1 in t·a counts in both.
    auto highest = [&](int i, bool in_row) {
        int exponent = -t_exponent;
#pragma unroll 1
        for (int k = team.rank(); wanted && k < n; k += team.size()) {
            int row = in_row ? i : k, column = in_row ? k : i;
            Real size = largest_part(a(row, column));
            if (size > 0) exponent = max(exponent, ilogb(size) + d[column] - d[row]);
        }
        return team.all(exponent, Larger{});
    };
    for (int k = team.rank(); k < n; k += team.size()) d[k] = 0;
    int top = 0;
    bool changed = true;
    for (int sweep = 0; team.any_in_block(changed); ++sweep) {
        changed = false;
        top = -t_exponent;
#pragma unroll 1
        for (int i = 0; i < n; ++i) {
            int in_row = highest(i, true), step = (in_row - highest(i, false)) / 2;
            if (sweep == MAX_BALANCING_SWEEPS) step = 0;  // one more sweep, only to find `top`
            if (team.rank() == 0) d[i] += step;
            team.sync();
            changed |= step != 0;
            top = max(top, in_row);  // right after the last sweep, which changes nothing
        }
    }
    return top;
}

// t·a is written as 2^exponent · D·X·D⁻¹, where the largest entry of X is near 1. So neither the
// norm of X nor its powers can overflow. D is the identity unless the matrix is balanced.
struct Scaling {
    T unit_t;
    Real to_unit;  // 2^-a_exponent
    int a_exponent, exponent;
    signed char sign;  // that all entries of t·a off the diagonal share, if it is real; or else 0
    bool is_undefined, has_upper, has_lower, has_weak_link, is_spread, is_balanced;

    __device__ Scaling(Team team, Survey mine, Matrix a, Matrix time, int n, int* d) {
        Survey survey = team.all(mine, Merged{});
        Time t(time);
        has_upper = survey.has_upper, has_lower = survey.has_lower;
        has_weak_link = survey.smallest < survey.largest * WEAK_LINK;
        sign = t.im != 0 ? 0 : survey.has_positive - survey.has_negative;
        if (t.re < 0) sign = -sign;
        is_undefined = !t.is_finite() || (survey.has_non_finite && !is_diagonal());
        int t_exponent = needs_series() ? t.exponent() : 0;
        a_exponent = needs_series() ? exponent_of(survey.largest) : 0;

        // The rare path: scaling would push the smallest entries, or their products, to zero.
        is_spread = needs_series() && survey.smallest < survey.largest * BALANCE_BELOW &&
                    survey.largest * fmax(fabs(t.re), fabs(t.im)) >= BALANCE_ABOVE;
        is_balanced = false;
        if (team.any_in_block(is_spread)) {
            int top = balance(team, is_spread, a, n, t_exponent, d);
            is_balanced = is_spread && top < a_exponent;
            if (is_balanced) a_exponent = top;
        }
        unit_t = needs_series() ? t.unit() : T{};
        to_unit = ldexp(Real(1), -a_exponent);
        exponent = a_exponent + t_exponent;
    }

    __device__ bool is_diagonal() const { return !has_upper && !has_lower; }
    __device__ bool is_triangular() const { return !has_upper || !has_lower; }
    __device__ bool needs_long_paths() const { return sign != 0 || has_weak_link; }
    __device__ bool needs_series() const { return !is_undefined && !is_diagonal(); }

    // Entry (i, j) of X, from that of a.
    __device__ T normalised(T x, int i, int j, const int* d) const {
        if (!needs_series()) return T{};
        return unit_t *
               (is_balanced ? times_power_of_two(x, d[j] - d[i] - a_exponent) : x * to_unit);
    }

    // Whether `finished` changes anything.
    __device__ bool needs_finish() const { return is_undefined || is_triangular() || is_balanced; }

    // Entry (i, j) of exp(t·a), from that of exp(2^exponent · X).
    __device__ T finished(T x, int i, int j, Matrix a, Matrix time, const int* d) const {
        if (is_undefined) return not_a_number();
        // A triangular matrix has its eigenvalues on the diagonal, so there exp is exact.
        if (is_triangular() && i == j) return exponential(Time(time).times(a(i, i)));
        return is_balanced ? times_power_of_two(x, d[i] - d[j]) : x;
    }
};
