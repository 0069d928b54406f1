// Moves bytes about. Every CPU does that within blocks of 128 bits, which are four lanes.
#pragma once

#include "graph/graph.h"
#include "vector.h"

enum { BLOCK_BYTES = 16 };

// The same 16 bytes in every block.
INLINE Vector load_block(const void *from) {
  int32_t __attribute__((vector_size(BLOCK_BYTES))) block;
  memcpy(&block, from, sizeof block);
#if LANES == 4
  return block;
#elif LANES == 8
  return __builtin_shufflevector(block, block, 0, 1, 2, 3, 0, 1, 2, 3);
#else
  return __builtin_shufflevector(block, block, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3);
#endif
}

// The elements of the first or the second half of a and b, by turns.
#if defined(__aarch64__)
#define ZIP_FIRST(bits, a, b) (Vector) vzip1q_s##bits(a, b)
#define ZIP_SECOND(bits, a, b) (Vector) vzip2q_s##bits(a, b)
#else
#define ZIP_FIRST(bits, a, b) X86(unpacklo_epi##bits, a, b)
#define ZIP_SECOND(bits, a, b) X86(unpackhi_epi##bits, a, b)
#endif

// Lane k of to[j] gets byte k of lane j from each of the four. It may work in place.
INLINE void interleave(const Vector from[QUAD], Vector to[QUAD]) {
  const Vector first[] = {ZIP_FIRST(8, from[0], from[1]), ZIP_FIRST(8, from[2], from[3])};
  const Vector second[] = {ZIP_SECOND(8, from[0], from[1]), ZIP_SECOND(8, from[2], from[3])};
  to[0] = ZIP_FIRST(16, first[0], first[1]);
  to[1] = ZIP_SECOND(16, first[0], first[1]);
  to[2] = ZIP_FIRST(16, second[0], second[1]);
  to[3] = ZIP_SECOND(16, second[0], second[1]);
}

// Each block's bytes, from these places in it.
INLINE Vector pick_bytes(Vector bytes, Vector places) {
#if defined(__aarch64__)
  return vqtbl1q_s8(bytes, places);
#else
  return X86(shuffle_epi8, bytes, places);
#endif
}

// Byte k of lane j changes places with byte j of lane k.
INLINE Vector transpose_block(Vector bytes) {
  return pick_bytes(bytes, load_block((const uint8_t[]){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}));
}

// Lane k of to[j] is byte k of lane j.
INLINE void widen(Vector bytes, Floats to[QUAD]) {
#if defined(__aarch64__)
  const int16x8_t first = vmovl_s8(vget_low_s8(bytes)), second = vmovl_high_s8(bytes);
  const Vector wide[] = {vmovl_s16(vget_low_s16(first)), vmovl_high_s16(first), vmovl_s16(vget_low_s16(second)),
                         vmovl_high_s16(second)};
#else
  Vector wide[QUAD] = {bytes};
  interleave(wide, wide);
#endif
  UNROLLED for (int i = 0; i < QUAD; i++) to[i] = __builtin_convertvector(wide[i], Floats);
}

// Undoes widening, and saturates. `addend` is in 16 bits, and is left out unless `adds`, a constant.
INLINE Vector narrow(const Ints from[QUAD], bool adds, Vector addend) {
  Vector halves[2];
  UNROLLED for (int i = 0; i < 2; i++) {
#if defined(__aarch64__)
    halves[i] = vqmovn_high_s32(vqmovn_s32(from[2 * i]), from[2 * i + 1]);
#else
    halves[i] = X86(packs_epi32, from[2 * i], from[2 * i + 1]);
#endif
    if (adds) halves[i] = (Vector)__builtin_elementwise_add_sat((SignedWords)halves[i], (SignedWords)addend);
  }
#if defined(__aarch64__)
  return vqmovn_high_s16(vqmovn_s16(halves[0]), halves[1]);
#else
  return X86(packus_epi16, halves[0], halves[1]);
#endif
}

// The same from floats, which it rounds. They must lie within 32 bits.
INLINE Vector narrow_floats(const Floats from[QUAD]) {
  Ints whole[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) {
#if defined(__aarch64__)
    whole[i] = vcvtnq_s32_f32(from[i]);
#elif defined(__AVX512F__)
    whole[i] = (Ints)_mm512_cvtps_epi32(from[i]);
#else
    UNROLLED for (int half = 0; half < VECTOR_BYTES / 32; half++) {
      ((__m256i *)&whole[i])[half] = _mm256_cvtps_epi32(((const __m256 *)&from[i])[half]);
    }
#endif
  }
  return narrow(whole, false, (Vector){0});
}

INLINE Ints stored_byte(Vector quad, int which) {
  const Unsigned raised = (Unsigned)quad << (24 - 8 * which);
  return STORED_OFFSET ? (Ints)(raised >> 24) : (Ints)raised >> 24;
}

INLINE int stored_zero(Quantisation quantisation) { return quantisation.zero_point + STORED_OFFSET; }
