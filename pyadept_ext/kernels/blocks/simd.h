// Pack<T>: as many T as fit one vector register. This is the only C++ in the CPU kernels;
// simd.pxi says what each function does.
#pragma once
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__AVX512F__)
#include <immintrin.h>
#define X86(name, kind) _mm512_##name##_##kind
enum { VECTOR_BYTES = 64, N_REGISTERS = 32 };
#elif defined(__AVX2__)
#include <immintrin.h>
#define X86(name, kind) _mm256_##name##_##kind
enum { VECTOR_BYTES = 32, N_REGISTERS = 16 };
#elif defined(__aarch64__)
#include <arm_neon.h>
enum { VECTOR_BYTES = 16, N_REGISTERS = 32 };
#else
enum { VECTOR_BYTES = 16, N_REGISTERS = 16 };
#endif

#define INLINE inline __attribute__((always_inline))
#define SIMD template <class T> static INLINE
#define EACH_LANE(i) _Pragma("GCC unroll 16") for (int i = 0; i < Pack<T>::width; ++i)

namespace simd {

template <class T> struct Mask {
    using Integer = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
    typedef Integer Vector __attribute__((vector_size(VECTOR_BYTES)));
    Vector v;
    INLINE bool operator[](int lane) const { return v[lane]; }
    INLINE Mask operator&(Mask b) const { return {v & b.v}; }
    INLINE Mask operator|(Mask b) const { return {v | b.v}; }
    INLINE Mask operator~() const { return {~v}; }
};

template <class T> struct Pack {
    static constexpr int width = VECTOR_BYTES / sizeof(T);
    typedef T Vector __attribute__((vector_size(VECTOR_BYTES)));
    typedef T Unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T))));
    Vector v;
    INLINE T operator[](int lane) const { return v[lane]; }
    INLINE Pack operator-() const { return {-v}; }
    // The right side is a Pack, or a number that stands for every lane.
#define BINARY(Result, op) \
    INLINE Result<T> operator op(Pack b) const { return {v op b.v}; } \
    INLINE Result<T> operator op(T b) const { return {v op b}; }
    BINARY(Pack, +) BINARY(Pack, -) BINARY(Pack, *) BINARY(Pack, /)
    BINARY(Mask, <) BINARY(Mask, <=) BINARY(Mask, >) BINARY(Mask, >=) BINARY(Mask, ==) BINARY(Mask, !=)
};

template <class T> using Floats = typename Pack<T>::Vector;
template <class T> using Bits = typename Mask<T>::Vector;

SIMD int width(const T*) { return Pack<T>::width; }
SIMD Pack<T> splat(T x) { return {x - Floats<T>{}}; }
SIMD Pack<T> load(const T* p) { return {*(const typename Pack<T>::Unaligned*)p}; }
SIMD void store(T* p, Pack<T> a) { *(typename Pack<T>::Unaligned*)p = a.v; }
SIMD Pack<T> where(Mask<T> m, Pack<T> a, Pack<T> b) { return {m.v ? a.v : b.v}; }
SIMD Pack<T> magnitude(Pack<T> a) { return {Floats<T>(Bits<T>(a.v) & ~Bits<T>(-Floats<T>{}))}; }
SIMD Pack<T> flip_signs(Pack<T> a, Pack<T> b) { return {Floats<T>(Bits<T>(a.v) ^ Bits<T>(b.v))}; }
SIMD Pack<T> truncate(Pack<T> a) {
    return {__builtin_convertvector(__builtin_convertvector(a.v, Bits<T>), Floats<T>)};
}

// Adding 2^MANTISSA to a small whole number leaves that number in the low bits, and back.
#define MANTISSA (std::numeric_limits<T>::digits - 1)
#define CARRIER T(1LL << MANTISSA)
#define BIAS T(std::numeric_limits<T>::max_exponent - 1)
SIMD Pack<T> exponent_field(Pack<T> a) {
    return {Floats<T>(Bits<T>(a.v) >> MANTISSA | Bits<T>(splat(CARRIER).v)) - (CARRIER + BIAS)};
}
SIMD Pack<T> with_exponent_field(Pack<T> k) {
    return {Floats<T>(Bits<T>(k.v + (CARRIER + BIAS)) << MANTISSA)};
}

#ifdef X86
#define BY_TYPE(name, ...) \
    if constexpr (sizeof(T) == 8) return {X86(name, pd)(__VA_ARGS__)}; \
    else return {X86(name, ps)(__VA_ARGS__)};
SIMD Pack<T> multiply_add(Pack<T> a, Pack<T> b, Pack<T> c) { BY_TYPE(fmadd, a.v, b.v, c.v) }
SIMD Pack<T> root(Pack<T> a) { BY_TYPE(sqrt, a.v) }
SIMD Pack<T> maximum(Pack<T> a, Pack<T> b) { BY_TYPE(max, a.v, b.v) }
SIMD Pack<T> minimum(Pack<T> a, Pack<T> b) { BY_TYPE(min, a.v, b.v) }
#else
#ifdef __aarch64__
#define BY_TYPE(name, ...) \
    if constexpr (sizeof(T) == 8) return {name##_f64(__VA_ARGS__)}; \
    else return {name##_f32(__VA_ARGS__)};
SIMD Pack<T> multiply_add(Pack<T> a, Pack<T> b, Pack<T> c) { BY_TYPE(vfmaq, c.v, a.v, b.v) }
SIMD Pack<T> root(Pack<T> a) { BY_TYPE(vsqrtq, a.v) }
#else
SIMD Pack<T> multiply_add(Pack<T> a, Pack<T> b, Pack<T> c) { return a * b + c; }
SIMD Pack<T> root(Pack<T> a) { EACH_LANE(i) a.v[i] = std::sqrt(a[i]); return a; }
#endif
SIMD Pack<T> maximum(Pack<T> a, Pack<T> b) { return where(a > b, a, b); }
SIMD Pack<T> minimum(Pack<T> a, Pack<T> b) { return where(a < b, a, b); }
#endif

// Where the compiler knows that `count` lanes fill a narrower register, they need no mask.
#define HAS_BYTES(n) (__builtin_constant_p(count) && count * sizeof(T) == n)
#if defined(__AVX512F__)
SIMD bool any_lane(Mask<T> m) { return _mm512_test_epi32_mask(__m512i(m.v), __m512i(m.v)); }
SIMD Pack<T> pick(Pack<T> a, Pack<T> b, const T* lanes) {
    BY_TYPE(permutex2var, a.v, _mm512_loadu_si512(lanes), b.v)
}
SIMD Pack<T> load_first(const T* p, int count) {
    if (HAS_BYTES(16)) return {Floats<T>(_mm512_zextps128_ps512(_mm_loadu_ps((const float*)p)))};
    if (HAS_BYTES(32)) return {Floats<T>(_mm512_zextps256_ps512(_mm256_loadu_ps((const float*)p)))};
    BY_TYPE(maskz_loadu, (1u << count) - 1, p)
}
SIMD void store_first(T* p, Pack<T> a, int count) {
    const bool needs_no_mask = HAS_BYTES(4) || HAS_BYTES(8) || HAS_BYTES(16) || HAS_BYTES(32);
    if (needs_no_mask) __builtin_memcpy(p, &a, count * sizeof(T));
    else if constexpr (sizeof(T) == 8) _mm512_mask_storeu_pd(p, (1u << count) - 1, a.v);
    else _mm512_mask_storeu_ps(p, (1u << count) - 1, a.v);
}
#elif defined(__AVX2__)
SIMD __m256i first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count * (sizeof(T) / 4)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
SIMD bool any_lane(Mask<T> m) { return _mm256_movemask_epi8(__m256i(m.v)); }
SIMD Pack<T> load_first(const T* p, int count) {
    if (HAS_BYTES(32)) return load(p);
    BY_TYPE(maskload, p, first_lanes<T>(count))
}
// AMD's masked store takes longer than a 3×3 product, so write 16, 8 and 4 bytes in turn.
SIMD void store_first(T* p, Pack<T> a, int count) {
    if (count >= Pack<T>::width) return store(p, a);
    const int n_bytes = count * sizeof(T);
    float* to = (float*)p;
    __m128 rest = _mm256_castps256_ps128(__m256(a.v));
    if (n_bytes & 16) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(__m256(a.v), 1);
        to += 4;
    }
    if (n_bytes & 8) {
        _mm_storeu_si64(to, __m128i(rest));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (n_bytes & 4) _mm_store_ss(to, rest);
}
#else
SIMD bool any_lane(Mask<T> m) { bool any = false; EACH_LANE(i) any |= m.v[i] != 0; return any; }
SIMD Pack<T> load_first(const T* p, int count) {
    if (count == Pack<T>::width) return load(p);
    Pack<T> a{};
    EACH_LANE(i) if (i < count) a.v[i] = p[i];
    return a;
}
SIMD void store_first(T* p, Pack<T> a, int count) {
    if (count == Pack<T>::width) store(p, a);
    else EACH_LANE(i) if (i < count) p[i] = a[i];
}
#endif

#ifndef __AVX512F__
SIMD Pack<T> pick(Pack<T> a, Pack<T> b, const T* lanes) {
    const Bits<T> from = Bits<T>(load(lanes).v);
    const Pack<T> both[] = {a, b};
    EACH_LANE(i) a.v[i] = both[from[i] / a.width % 2][from[i] % a.width];
    return a;
}
#endif

// SHUFFLE defines a function whose lane i is lane `source` of a followed by b. w is the width,
// and q the number of lanes in 16 bytes.
#ifdef __clang__
#define PICK(...) __builtin_shufflevector(a.v, b.v, __VA_ARGS__)
#else
#define PICK(...) __builtin_shuffle(a.v, b.v, Bits<T>{__VA_ARGS__})
#endif
#define SHUFFLE(name, source) \
    template <class T, int... i, int w = sizeof...(i), int q = 16 / sizeof(T)> \
    static INLINE Pack<T> name(Pack<T> a, Pack<T> b, std::integer_sequence<int, i...>) { \
        return {PICK((source)...)}; \
    } \
    SIMD Pack<T> name(Pack<T> a, Pack<T> b) { \
        return name(a, b, std::make_integer_sequence<int, Pack<T>::width>()); \
    }
SHUFFLE(zip_low, i / 2 + i % 2 * w)
SHUFFLE(zip_high, i / 2 + i % 2 * w + w / 2)
SHUFFLE(evens, 2 * i)
SHUFFLE(odds, 2 * i + 1)
SHUFFLE(swap_pairs, i % 2 ? w + i - 1 : i + 1)
SHUFFLE(zip_low_inside, i / q * q + i % q / 2 + i % 2 * w)
SHUFFLE(zip_high_inside, i / q * q + i % q / 2 + i % 2 * w + q / 2)
SHUFFLE(zip_low_pieces, i / q / 2 * q + i % q + i / q % 2 * w)
SHUFFLE(zip_high_pieces, i / q / 2 * q + i % q + i / q % 2 * w + w / 2)

// log2(size) perfect shuffles transpose a square. AVX2 is slow to move a single lane out of its
// 16 bytes, so first transpose each q×q square inside them, and then the square of those pieces.
SIMD void transpose(Pack<T>* rows) {
    constexpr int w = Pack<T>::width, q = 16 / sizeof(T);
    _Pragma("GCC unroll 4") for (int round = 0; round < __builtin_ctz(w); ++round) {
        Pack<T> old[w];
        EACH_LANE(i) old[i] = rows[i];
        EACH_LANE(i) if (round < __builtin_ctz(q)) {
            const Pack<T> a = old[i / q * q + i % q / 2], b = old[i / q * q + i % q / 2 + q / 2];
            rows[i] = i % 2 ? zip_high_inside(a, b) : zip_low_inside(a, b);
        } else {
            const Pack<T> a = old[i / q / 2 * q + i % q], b = old[i / q / 2 * q + i % q + w / 2];
            rows[i] = i / q % 2 ? zip_high_pieces(a, b) : zip_low_pieces(a, b);
        }
    }
}

// Adding neighbours halves the number of Packs, until lane i holds the sum of Pack i.
SIMD Pack<T> sum_each(Pack<T>* packs) {
    _Pragma("GCC unroll 4") for (int round = 1; round <= __builtin_ctz(Pack<T>::width); ++round) {
        EACH_LANE(i) if (i < Pack<T>::width >> round) {
            packs[i] = evens(packs[2 * i], packs[2 * i + 1]) + odds(packs[2 * i], packs[2 * i + 1]);
        }
    }
    return packs[0];
}

}  // namespace simd
