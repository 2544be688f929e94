# A Pack holds one number in each lane of a vector register, and computes on all lanes at once.

from cython cimport floating as real
from libc.float cimport DBL_EPSILON, DBL_MANT_DIG, DBL_MAX, DBL_MIN
from libc.float cimport FLT_EPSILON, FLT_MANT_DIG, FLT_MIN
from libc.math cimport INFINITY, NAN, ceil, log, log2, sqrt


cdef extern from "simd.h" nogil:
    enum:
        VECTOR_BYTES
        N_REGISTERS
    bint is_literal "__builtin_constant_p"(Py_ssize_t)  # the compiler knows this number
    void prefetch "__builtin_prefetch"(const void*)  # start to fetch a cache line; never faults


cdef extern from "simd.h" namespace "simd" nogil:
    cppclass Mask[T]:
        bint operator[](int)
        Mask[T] operator&(Mask[T])
        Mask[T] operator|(Mask[T])
        Mask[T] operator~()

    cppclass Pack[T]:
        T operator[](int)
        Pack[T] operator-()
        Pack[T] operator+(Pack[T])
        Pack[T] operator-(Pack[T])
        Pack[T] operator*(Pack[T])
        Pack[T] operator/(Pack[T])
        Pack[T] operator+(T)
        Pack[T] operator-(T)
        Pack[T] operator*(T)
        Pack[T] operator/(T)
        Mask[T] operator<(Pack[T])
        Mask[T] operator<=(Pack[T])
        Mask[T] operator>(Pack[T])
        Mask[T] operator==(Pack[T])
        Mask[T] operator!=(Pack[T])
        Mask[T] operator<(T)
        Mask[T] operator<=(T)
        Mask[T] operator>(T)
        Mask[T] operator>=(T)
        Mask[T] operator==(T)
        Mask[T] operator!=(T)

    int width[T](const T*)  # how many lanes a Pack of this pointer's type has
    Pack[T] splat[T](T)  # the same number in every lane
    Pack[T] load[T](const T*)
    Pack[T] load_first[T](const T*, int count)  # the other lanes are zero, and are not read
    void store[T](T*, Pack[T])
    void store_first[T](T*, Pack[T], int count)

    # a·b + c. Fusing is always explicit, so that every layout rounds in the same way.
    Pack[T] multiply_add[T](Pack[T] a, Pack[T] b, Pack[T] c)
    Pack[T] where[T](Mask[T], Pack[T], Pack[T])
    Pack[T] maximum[T](Pack[T], Pack[T])  # the second, if either is NaN
    Pack[T] minimum[T](Pack[T], Pack[T])
    Pack[T] magnitude[T](Pack[T])
    Pack[T] flip_signs[T](Pack[T], Pack[T] zeros)  # where the zero is −0; no multiplier is used
    Pack[T] root[T](Pack[T])
    Pack[T] truncate[T](Pack[T])
    Pack[T] exponent_field[T](Pack[T])  # floor(log2(x)), for a normal positive x
    Pack[T] with_exponent_field[T](Pack[T])  # its inverse
    bint any_lane[T](Mask[T])

    Pack[T] zip_low[T](Pack[T] a, Pack[T] b)  # a0 b0 a1 b1 ...
    Pack[T] zip_high[T](Pack[T] a, Pack[T] b)  # the same, from the upper halves
    Pack[T] evens[T](Pack[T] a, Pack[T] b)  # a0 a2 ... b0 b2 ...
    Pack[T] odds[T](Pack[T] a, Pack[T] b)  # a1 a3 ... b1 b3 ...
    Pack[T] swap_pairs[T](Pack[T] a, Pack[T] b)  # a1 b0 a3 b2 ...
    Pack[T] pick[T](Pack[T] a, Pack[T] b, const T* lanes)  # by integers stored in place of Ts
    void transpose[T](Pack[T]* square)
    Pack[T] sum_each[T](Pack[T]* square)  # lane i is the sum of Pack i


ctypedef fused other_real:  # as `real`, but chosen apart from it
    float
    double


cdef enum:
    MAX_WIDTH = 16  # lanes of float32 in AVX-512
    CACHE_LINE = 64  # bytes


cdef inline real roundoff(const real* like) noexcept nogil:
    """The unit roundoff of a pointer's type."""
    return (DBL_EPSILON if real is double else FLT_EPSILON) / 2


cdef inline real smallest_normal(const real* like) noexcept nogil:
    return DBL_MIN if real is double else FLT_MIN


cdef inline Mask[real] no_lane(Pack[real] like) noexcept nogil:
    """The mask that is false in every lane. Its complement chooses them all."""
    return splat(<real>0) != <real>0


cdef inline Pack[real] lane_numbers(const real* like) noexcept nogil:
    """The index of each lane: 0, 1, 2, ..."""
    cdef real numbers[MAX_WIDTH]
    cdef int lane
    for lane in range(width(like)):
        numbers[lane] = lane
    return load(&numbers[0])


cdef inline Pack[real] max_across(Pack[real] x) noexcept nogil:
    """The largest lane, in every lane."""
    cdef int n_candidates = width(<real*>NULL)
    while n_candidates > 1:
        x = maximum(evens(x, x), odds(x, x))
        n_candidates //= 2
    return x


cdef inline Pack[real] times_i(Pack[real] x) noexcept nogil:
    """i·x, for complex numbers whose real and imaginary parts alternate."""
    return flip_signs(swap_pairs(x, x), zip_low(splat(<real>-0.0), splat(<real>0)))


cdef inline Pack[real] zero_or_one(Mask[real] condition) noexcept nogil:
    return where(condition, splat(<real>1), splat(<real>0))


cdef inline Mask[real] is_finite(Pack[real] x) noexcept nogil:
    return magnitude(x) < <real>INFINITY


cdef inline Pack[real] clamp(Pack[real] x, double low, double high) noexcept nogil:
    return minimum(maximum(x, splat(<real>low)), splat(<real>high))


cdef inline Pack[real] whole_power(Pack[real] x, int k) noexcept nogil:
    """x**k for k ≥ 0, by repeated squaring."""
    cdef Pack[real] result = x if k & 1 else splat(<real>1)
    while k > 1:
        x, k = x * x, k >> 1
        if k & 1:
            result = result * x
    return result


cdef inline Pack[real] exponent_of(Pack[real] x) noexcept nogil:
    """floor(log2(x)), limited so that 2**k and 2**-k are both normal numbers."""
    cdef double limit = 1022 if real is double else 126
    return clamp(exponent_field(x), -limit, limit)


cdef inline Pack[real] power_of_two(Pack[real] k) noexcept nogil:
    """2**k, which stops at the largest power and drops to zero below the normal range."""
    cdef double limit = 1023 if real is double else 127
    return with_exponent_field(clamp(k, -limit, limit))


cdef inline Pack[real] times_power_of_two(Pack[real] x, Pack[real] k) noexcept nogil:
    """x·2**k, in three steps, for a k so large that 2**k itself is out of range."""
    cdef Pack[real] third = truncate(k / <real>3)
    return x * power_of_two(third) * power_of_two(third) * power_of_two(k - third - third)
