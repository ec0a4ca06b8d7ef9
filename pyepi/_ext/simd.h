/* Vector primitives. `vu` and `vf` hold LANES 32-bit integers or floats and take C's operators.
 * The compiler's flags decide the width; a compiler without vector types gets one lane. */
#ifndef PYEPI_SIMD_H
#define PYEPI_SIMD_H
#include <stdint.h>
#include <string.h>

#if !defined(__GNUC__) || defined(PYEPI_ONE_LANE)
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#if LANES > 1 && defined(__x86_64__)
#define X86 1
#include <immintrin.h>
#elif LANES > 1 && defined(__aarch64__)
#define NEON 1
#include <arm_neon.h>
#endif

#if LANES > 1
#define PRIMITIVE static inline __attribute__((always_inline))
typedef uint32_t vu __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t vi __attribute__((vector_size(4 * LANES)));
typedef float vf __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
PRIMITIVE vf to_float(vu a) { return __builtin_convertvector((vi)a, vf); } /* read as signed */
PRIMITIVE int popcount(uint64_t a) { return __builtin_popcountll(a); }
PRIMITIVE int lowest_bit(uint64_t a) { return __builtin_ctzll(a); }
PRIMITIVE void prefetch(const void *a) { __builtin_prefetch(a); }
#else
#define PRIMITIVE static __inline
typedef uint32_t vu;
typedef float vf;
PRIMITIVE vf to_float(vu a) { return (float)(int32_t)a; }
PRIMITIVE int popcount(uint64_t a) { int n = 0; for (; a; a &= a - 1) n++; return n; }
PRIMITIVE int lowest_bit(uint64_t a) { return popcount((a - 1) & ~a); }
PRIMITIVE void prefetch(const void *a) { (void)a; }
#endif

PRIMITIVE vu splat(uint32_t a) { vu zero = {0}; return zero + a; }
PRIMITIVE vf splat_float(float a) { vf zero = {0}; return a - zero; }
PRIMITIVE vu float_bits(vf a) { vu b; memcpy(&b, &a, sizeof b); return b; }
PRIMITIVE vf bits_float(vu a) { vf b; memcpy(&b, &a, sizeof b); return b; }

/* The widest back end that this processor runs: 0 baseline, 1 AVX2, 2 the first AVX-512, 3 with
 * VBMI2 and VPOPCNTDQ. */
PRIMITIVE int widest_back_end(void) {
#ifdef X86
#define HAS __builtin_cpu_supports
  if (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && HAS("popcnt"))) return 0;
  if (!(HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))) return 1;
  return HAS("avx512vbmi2") && HAS("avx512vpopcntdq") ? 3 : 2;
#else
  return 0;
#endif
}

/* maximum; reciprocal, nearly; at_least, a bit for each lane where a >= b. */
#define RECIPROCAL_ERROR (LANES == 16 ? 1.0 / 16384 : 1.5 / 4096) /* relative */
#if LANES == 16
PRIMITIVE vf maximum(vf a, vf b) { return _mm512_max_ps(a, b); }
PRIMITIVE vf reciprocal(vf a) { return _mm512_rcp14_ps(a); }
PRIMITIVE uint32_t at_least(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ); }
#elif LANES == 8
PRIMITIVE vf maximum(vf a, vf b) { return _mm256_max_ps(a, b); }
PRIMITIVE vf reciprocal(vf a) { return _mm256_rcp_ps(a); }
PRIMITIVE uint32_t at_least(vf a, vf b) { return _mm256_movemask_ps((__m256)(a >= b)); }
#elif defined(X86)
PRIMITIVE vf maximum(vf a, vf b) { return _mm_max_ps(a, b); }
PRIMITIVE vf reciprocal(vf a) { return _mm_rcp_ps(a); }
PRIMITIVE uint32_t at_least(vf a, vf b) { return _mm_movemask_ps((__m128)(a >= b)); }
#elif LANES == 4
PRIMITIVE vf maximum(vf a, vf b) { vu m = (vu)(a > b); return (vf)((m & (vu)a) | (~m & (vu)b)); }
PRIMITIVE vf reciprocal(vf a) { return 1.0f / a; }
PRIMITIVE uint32_t at_least(vf a, vf b) {
  vu m = (vu)(a >= b) & (vu){1, 2, 4, 8};
  return m[0] | m[1] | m[2] | m[3];
}
#else
PRIMITIVE vf maximum(vf a, vf b) { return a > b ? a : b; }
PRIMITIVE vf reciprocal(vf a) { return 1.0f / a; }
PRIMITIVE uint32_t at_least(vf a, vf b) { return a >= b; }
#endif

/* widen: LANES bytes, as floats. */
#if LANES == 16
PRIMITIVE vf widen(const uint8_t *a) {
  return to_float((vu)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)a)));
}
#elif LANES == 8
PRIMITIVE vf widen(const uint8_t *a) {
  return to_float((vu)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)a)));
}
#elif LANES == 4
PRIMITIVE vf widen(const uint8_t *a) {
  vu bytes = {0};
  memcpy(&bytes, a, 4);
#ifdef X86
  const __m128i zero = {0};
  return to_float((vu)_mm_unpacklo_epi16(_mm_unpacklo_epi8((__m128i)bytes, zero), zero));
#else
  return to_float(splat(bytes[0]) >> (vu){0, 8, 16, 24} & 255);
#endif
}
#else
PRIMITIVE vf widen(const uint8_t *a) { return *a; }
#endif

/* lane_total(a sum of at most 31 bit_counts): how many bits were set in each lane. */
#if LANES == 16 && defined(__AVX512VPOPCNTDQ__)
PRIMITIVE vu bit_counts(vu a) { return (vu)_mm512_popcnt_epi32((__m512i)a); }
PRIMITIVE vu lane_total(vu a) { return a; }
#else
PRIMITIVE vu bit_counts(vu a) { /* of each byte */
#define NIBBLES 0x02010100, 0x03020201, 0x03020201, 0x04030302
#if LANES == 16
  const __m512i nibbles = (__m512i)(vu){NIBBLES, NIBBLES, NIBBLES, NIBBLES};
  return (vu)_mm512_shuffle_epi8(nibbles, (__m512i)(a & 0x0f0f0f0f)) +
         (vu)_mm512_shuffle_epi8(nibbles, (__m512i)(a >> 4 & 0x0f0f0f0f));
#elif LANES == 8
  const __m256i nibbles = (__m256i)(vu){NIBBLES, NIBBLES};
  return (vu)_mm256_shuffle_epi8(nibbles, (__m256i)(a & 0x0f0f0f0f)) +
         (vu)_mm256_shuffle_epi8(nibbles, (__m256i)(a >> 4 & 0x0f0f0f0f));
#elif defined(NEON)
  return (vu)vcntq_u8((uint8x16_t)a);
#else
  a -= a >> 1 & 0x55555555;
  a = (a & 0x33333333) + (a >> 2 & 0x33333333);
  return (a + (a >> 4)) & 0x0f0f0f0f;
#endif
}
PRIMITIVE vu lane_total(vu a) {
  a = (a & 0x00ff00ff) + (a >> 8 & 0x00ff00ff);
  return (a & 0xffff) + (a >> 16);
}
#endif

/* carry_save: adds a and b to *sum, bit by bit, and returns the carries.
 * blend: the bits of a where mask is set, those of b elsewhere.
 * list_scaled: writes scale * (base + the place of each set bit), and returns how many. It may
 * scribble on 16 more, or on 32 when told to expect `many`. */
#if LANES == 16
#define TERNARY(a, b, c, op) (vu)_mm512_ternarylogic_epi32((__m512i)a, (__m512i)b, (__m512i)c, op)
PRIMITIVE vu carry_save(vu *sum, vu a, vu b) {
  *sum = TERNARY(*sum, a, b, 0x96);
  return TERNARY(a, b, *sum, 0xd4);
}
PRIMITIVE vu blend(vu mask, vu a, vu b) { return TERNARY(mask, a, b, 0xca); }
#ifdef __AVX512VBMI2__
PRIMITIVE int list_scaled(uint64_t word, uint32_t base, uint32_t scale, int many, uint32_t *out) {
  const uint64_t eight = 0x0706050403020100, step = 0x0808080808080808;
  const __m512i places = _mm512_setr_epi64(eight, eight + step, eight + 2 * step, eight + 3 * step,
      eight + 4 * step, eight + 5 * step, eight + 6 * step, eight + 7 * step);
  __m512i found = _mm512_mask_compress_epi8(places, word, places);
  int n = popcount(word);
#define SIXTEEN(bytes) ((vu)_mm512_cvtepu8_epi32(bytes) + base) * scale
  *(vu *)out = SIXTEEN(_mm512_castsi512_si128(found));
  if (many || __builtin_expect(n > 16, 0)) {
    *(vu *)(out + 16) = SIXTEEN(_mm512_extracti32x4_epi32(found, 1));
    if (__builtin_expect(n > 32, 0)) {
      *(vu *)(out + 32) = SIXTEEN(_mm512_extracti32x4_epi32(found, 2));
      if (n > 48) *(vu *)(out + 48) = SIXTEEN(_mm512_extracti32x4_epi32(found, 3));
    }
  }
  return n;
}
#else
PRIMITIVE int list_scaled(uint64_t word, uint32_t base, uint32_t scale, int many, uint32_t *out) {
  vu places = ((vu){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + base) * scale;
  int n = 0;
  for (int i = 0; i < 4; i++, word >>= 16, places += 16 * scale) {
    *(vu *)(out + n) = (vu)_mm512_mask_compress_epi32((__m512i)places, word, (__m512i)places);
    n += popcount(word & 0xffff);
  }
  return n;
}
#endif
#else
PRIMITIVE vu carry_save(vu *sum, vu a, vu b) {
  vu odd = a ^ b, carry = (a & b) | (odd & *sum);
  *sum ^= odd;
  return carry;
}
PRIMITIVE vu blend(vu mask, vu a, vu b) { return b ^ (mask & (a ^ b)); }
PRIMITIVE int list_scaled(uint64_t word, uint32_t base, uint32_t scale, int many, uint32_t *out) {
  int n = popcount(word);
  do /* four at a time, to spare the branch predictor */
    for (int i = 0; i < 4; i++, word &= word - 1)
      *out++ = (base + lowest_bit(word | 1ull << 63)) * scale;
  while (word);
  return n;
}
#endif
PRIMITIVE int list_bits(uint64_t word, uint32_t base, uint32_t *out) {
  return list_scaled(word, base, 1, 0, out);
}
#endif
