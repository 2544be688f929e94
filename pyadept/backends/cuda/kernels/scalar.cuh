// Arithmetic on one element, written so that real and complex kernels share their source.
//
// settings.cuh is generated for each build (see source.py). It says what `Real` and `T` are.

// cuda::std::complex would need another package, more registers and twenty times the compile time.
template <class Part> struct alignas(2 * sizeof(Part)) Complex {
    Part re, im;
};
using Index = long long;

#include "settings.cuh"

using ComplexReal = Complex<Real>;

__device__ Real real_part(Real x) { return x; }
__device__ Real real_part(ComplexReal x) { return x.re; }
__device__ Real imag_part(Real) { return 0; }
__device__ Real imag_part(ComplexReal x) { return x.im; }
__device__ Real conjugate(Real x) { return x; }
__device__ ComplexReal conjugate(ComplexReal x) { return {x.re, -x.im}; }

__device__ bool is_zero(T x) { return real_part(x) == 0 && imag_part(x) == 0; }
__device__ bool is_nan(T x) { return isnan(real_part(x)) || isnan(imag_part(x)); }
__device__ bool is_finite(T x) { return isfinite(real_part(x)) && isfinite(imag_part(x)); }

// Within a factor √2 of |x|, and it cannot overflow.
__device__ Real largest_part(T x) { return fmax(fabs(real_part(x)), fabs(imag_part(x))); }

// |Re x| + |Im x|, which needs no root.
__device__ Real size_of(T x) { return fabs(real_part(x)) + fabs(imag_part(x)); }

// |x| in single precision, which is enough to choose a degree. Only for x that is not huge.
__device__ float rough_abs(Real x) { return fabsf(float(x)); }
__device__ float rough_abs(ComplexReal x) { return sqrtf(float(x.re * x.re + x.im * x.im)); }

// x · 2^exponent, even where 2^exponent itself would overflow.
__device__ Real times_power_of_two(Real x, int exponent) { return ldexp(x, exponent); }
__device__ ComplexReal times_power_of_two(ComplexReal x, int exponent) {
    return {ldexp(x.re, exponent), ldexp(x.im, exponent)};
}

__device__ ComplexReal operator-(ComplexReal x) { return {-x.re, -x.im}; }
__device__ ComplexReal operator+(ComplexReal x, Real y) { return {x.re + y, x.im}; }
__device__ ComplexReal operator*(ComplexReal x, Real y) { return {x.re * y, x.im * y}; }
__device__ ComplexReal operator+(ComplexReal x, ComplexReal y) {
    return {x.re + y.re, x.im + y.im};
}
__device__ ComplexReal operator-(ComplexReal x, ComplexReal y) { return x + -y; }
__device__ ComplexReal operator*(ComplexReal x, ComplexReal y) {
    return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

// Smith's division, which never forms |y|² and so does not overflow early.
__device__ ComplexReal operator/(ComplexReal x, ComplexReal y) {
    if (y.im == 0) return {x.re / y.re, x.im / y.re};
    if (fabs(y.re) < fabs(y.im)) {
        x = {x.im, -x.re};  // multiply both by −i
        y = {y.im, -y.re};
    }
    Real ratio = y.im / y.re, divisor = y.re + y.im * ratio;
    return {(x.re + x.im * ratio) / divisor, (x.im - x.re * ratio) / divisor};
}

// sum + x·y
__device__ Real multiply_add(Real x, Real y, Real sum) { return fma(x, y, sum); }
__device__ ComplexReal multiply_add(Real x, ComplexReal y, ComplexReal sum) {
    return {fma(x, y.re, sum.re), fma(x, y.im, sum.im)};
}
__device__ ComplexReal multiply_add(ComplexReal x, ComplexReal y, ComplexReal sum) {
    return multiply_add(x.im, ComplexReal{-y.im, y.re}, multiply_add(x.re, y, sum));
}

// A real or complex number, rounded from its parts.
template <class Number> __device__ Number number(double re, double im) {
    if constexpr (sizeof(Number) > sizeof(Real)) return {Real(re), Real(im)};
    else return Real(re);
}

__device__ Real exponential(Real x) { return exp(x); }
__device__ ComplexReal exponential(ComplexReal z) {
    if (z.im == 0) return {exp(z.re), z.im};
    // Two halves, because exp(re) can overflow while exp(re)·cos(im) does not.
    Real half = exp(z.re / 2);
    if (half == 0) return {0, 0};
    return {half * cos(z.im) * half, half * sin(z.im) * half};
}

__device__ T not_a_number() { return T{} * Real(nanf("")); }
