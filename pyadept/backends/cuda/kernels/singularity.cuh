// Telling from its factors L·U whether a matrix is singular, on one thread.
//
// pyadept/reference/singularity.py has the same steps, with their reasons.

#include "scalar.cuh"

constexpr int N_SPARE_VECTORS = 3;
constexpr Real EPSILON = sizeof(Real) == 8 ? 0x1p-52 : 0x1p-23;

struct Margins {
    Index screen, condition, rounding;
};

__device__ Real square_of(T x) { return real_part(x * conjugate(x)); }
__device__ T over(T x, Real y) { return x / (T{} + y); }

struct Factors {
    const T* entries;
    int pitch, n;

    __device__ T lu(int i, int j) const { return entries[i * pitch + j]; }

    // `spare` has room for N_SPARE_VECTORS vectors.
    __device__ bool is_singular(Margins margins, T* spare) const {
        T *y = spare, *x = spare + n;
        Real smallest = LARGEST_REAL;
        for (int k = 0; k < n; ++k) smallest = fmin(smallest, size_of(lu(k, k)));
        if (smallest == 0) return true;
        if (!is_suspect(1 / (margins.screen * EPSILON), y)) return false;

        // One step of inverse iteration, from the screen's w. What has overflowed becomes 1.
        Real largest = 0, square = 0, scale = sqrt(smallest);
        for (int i = 0; i < n; ++i) largest = fmax(largest, size_of(y[i]));
        for (int i = n - 1; i >= 0; --i) {
            T rest = is_finite(y[i]) ? over(y[i], largest) : T{} + Real(1);
            for (int j = i + 1; j < n; ++j) rest = multiply_add(-lu(j, i), y[j], rest);
            y[i] = rest;
            square += square_of(rest);
        }
        for (int i = 0; i < n; ++i) x[i] = over(conjugate(y[i]), square) * scale;
        solve(x);

        Real condition = sqrt(square_of_one_term(x, scale, x + n) * square);
        return condition * EPSILON * margins.condition >= 1 &&
               rounding_matters(y, x, scale, margins.rounding);
    }

    // Solve Uᵀ·w = ±(the size of each column above its pivot), and say whether w reaches `limit`.
    __device__ bool is_suspect(Real limit, T* w) const {
        bool is_small = true;
        for (int k = 0; k < n; ++k) {
            T total{};
            Real size = 0;
            for (int j = 0; j < k; ++j) {
                total = multiply_add(-lu(j, k), w[j], total);
                size += size_of(lu(j, k));
            }
            w[k] = (total + (real_part(total) < 0 ? -size : size)) / lu(k, k);
            is_small &= size_of(w[k]) < limit;
        }
        return !is_small;
    }

    // ‖x[j] times column j of L·U, over `scale`‖², for the j where x times its pivot is largest.
    __device__ Real square_of_one_term(const T* x, Real scale, T* column) const {
        auto weight = [&](int k) { return size_of(lu(k, k)) * size_of(x[k]); };
        int j = 0;
        for (int k = 1; k < n; ++k) j = weight(k) > weight(j) ? k : j;
        Real square = 0;
        for (int i = 0; i < n; ++i) {
            T entry = column[i] = i <= j ? lu(i, j) * x[j] : T{};
            for (int k = 0; k < i; ++k) entry = multiply_add(lu(i, k), column[k], entry);
            square += square_of(over(entry, scale));
        }
        return square;
    }

    // Whether rounding errors could cancel yᵀ·A·x = scale, and again after a solve for them.
    __device__ bool rounding_matters(const T* y, T* x, Real scale, Index margin) const {
        for (int round = 0; round < 2; ++round) {
            Real change = replace_by_errors(y, x);
            if (!(isfinite(change) && scale <= change * margin)) return false;
            for (int i = 0; i < n; ++i) {
                T sign = is_zero(y[i]) ? T{} : over(conjugate(y[i]), size_of(y[i]));
                x[i] = sign * (real_part(x[i]) / change * scale);
            }
            solve(x);
        }
        return true;
    }

    // Store ε times the largest term in each row of L·U·x, and return their sum weighted by |y|.
    __device__ Real replace_by_errors(const T* y, T* x) const {
        for (int i = 0; i < n; ++i) {
            Real own = 0;
            for (int j = i; j < n; ++j) own = fmax(own, size_of(lu(i, j)) * size_of(x[j]));
            x[i] = T{} + own;
        }
        Real change = 0;
        for (int i = n - 1; i >= 0; --i) {
            Real subtracted = 0;
            for (int j = 0; j < i; ++j)
                subtracted = fmax(subtracted, size_of(lu(i, j)) * real_part(x[j]));
            Real error = subtracted > 0 ? fmax(subtracted, real_part(x[i])) * EPSILON : 0;
            x[i] = T{} + error;
            change += size_of(y[i]) * error;
        }
        return change;
    }

    // x ← U⁻¹·L⁻¹·x
    __device__ void solve(T* x) const {
        for (int i = 0; i < n; ++i)
            for (int j = 0; j < i; ++j) x[i] = multiply_add(-lu(i, j), x[j], x[i]);
        for (int i = n - 1; i >= 0; --i) {
            for (int j = i + 1; j < n; ++j) x[i] = multiply_add(-lu(i, j), x[j], x[i]);
            x[i] = x[i] / lu(i, i);
        }
    }
};
