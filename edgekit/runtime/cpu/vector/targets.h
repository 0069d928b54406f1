// What differs between variants, but for single instructions. The build defines one of these names.
//
// A tile is X(loop, filters, height, width), and tuning files name it so; "window" is the loop over a panel.
// Its sums, weights and inputs must fit the registers:
// tests/runtime/test_assembly.py checks that NEON's inner loops do not spill.
#pragma once

// clang-format off
#define SMALL_PATTERN_TILES(X)                                                                                       \
  X(pattern, 1, 3, 4) X(pattern, 1, 2, 5) X(pattern, 1, 3, 3) X(pattern, 1, 2, 4) X(pattern, 1, 1, 7)        \
  X(pattern, 1, 2, 3) X(pattern, 1, 1, 5) X(pattern, 1, 2, 2) X(pattern, 1, 1, 3) X(pattern, 1, 1, 2)        \
  X(pattern, 1, 1, 1) X(pattern, 1, 1, 4) X(pattern, 1, 1, 6)
// These suit sixteen registers. With 1x1 and 2x2 among them, every layer has a tile. Beside a direct tile, there
// must be every narrower one.
#define SMALL_TILES(X)                                                                                       \
  X(window, 1, 2, 4) X(window, 1, 3, 3) X(window, 1, 1, 7) X(window, 1, 2, 3) X(window, 1, 1, 5)             \
  X(window, 1, 2, 2) X(window, 1, 1, 3) X(window, 1, 1, 2) X(window, 1, 1, 1)                                \
  X(window, 1, 1, 4) X(window, 4, 1, 2) X(window, 4, 1, 1)                                                                      \
  X(direct, 1, 1, 8) X(direct, 1, 1, 7) X(direct, 1, 1, 6) X(direct, 1, 1, 5) X(direct, 1, 1, 4)             \
  X(direct, 1, 1, 3) X(direct, 1, 1, 2) X(direct, 1, 1, 1)                                                   \
  X(direct, 4, 1, 2) X(direct, 4, 1, 1)
#define DENSE_THREES(X) X(window, 4, 1, 3) X(direct, 4, 1, 3)
#define TWELVE_DIRECT_TILES(X) X(direct, 1, 1, 12) X(direct, 1, 1, 11) X(direct, 1, 1, 10) X(direct, 1, 1, 9)
#define LONG_DIRECT_TILES(X) X(direct, 1, 1, 14) X(direct, 1, 1, 13) TWELVE_DIRECT_TILES(X)
#define LARGE_TILES(X)                                                                                       \
  X(window, 1, 4, 4) X(window, 1, 2, 7) X(window, 1, 3, 4)                                                   \
  X(window, 4, 1, 5) X(window, 4, 1, 4) X(window, 4, 2, 2) X(direct, 4, 1, 5) X(direct, 4, 1, 4)             \
  X(direct, 1, 1, 16) X(direct, 1, 1, 15) LONG_DIRECT_TILES(X) DENSE_THREES(X) SMALL_TILES(X)
#define LARGE_PATTERN_TILES(X) X(pattern, 1, 4, 4) X(pattern, 1, 2, 7) X(pattern, 1, 2, 6) SMALL_PATTERN_TILES(X)
// clang-format on

#if defined(AVX512)
#define VARIANT avx512_variant
#define NAME "avx512"
#define VECTOR_BYTES 64
#define ELEMENT_BITS 32
#define TILES(X) LARGE_PATTERN_TILES(X) LARGE_TILES(X)
#elif defined(AVX512_VNNI)
#define VARIANT avx512_vnni_variant
#define FLOAT_VARIANT avx512_variant
#define LOOKUP_COST 10
#define NAME "avx512-vnni"
#define VECTOR_BYTES 64
#define ELEMENT_BITS 8
#define TILES(X) LARGE_TILES(X)
#elif defined(AVX2)
#define VARIANT avx2_variant
#define NAME "avx2"
#define VECTOR_BYTES 32
#define ELEMENT_BITS 32
#define TILES(X) \
  X(pattern, 1, 2, 6) SMALL_PATTERN_TILES(X) X(window, 1, 3, 4) LONG_DIRECT_TILES(X) DENSE_THREES(X) SMALL_TILES(X)
#elif defined(AVX2_INT8)
#define VARIANT avx2_int8_variant
#define FLOAT_VARIANT avx2_variant
#define LOOKUP_COST 20
#define PAIRS_SATURATE true
#define DEPTHWISE_LINES 2
#define NAME "avx2-int8"
#define VECTOR_BYTES 32
#define ELEMENT_BITS 8
#define PRODUCT_COST 2.3
#define TILES(X) X(window, 1, 3, 4) TWELVE_DIRECT_TILES(X) DENSE_THREES(X) SMALL_TILES(X)
#elif defined(NEON)
#define VARIANT neon_variant
#define NAME "neon"
#define VECTOR_BYTES 16
#define ELEMENT_BITS 32
#define TILES(X) X(pattern, 1, 4, 5) X(pattern, 1, 3, 7) LARGE_PATTERN_TILES(X) LARGE_TILES(X)
#elif defined(NEON_FP16)
#define VARIANT neon_fp16_variant
#define NAME "neon-fp16"
#define VECTOR_BYTES 16
#define ELEMENT_BITS 16
#define TILES(X) X(pattern, 1, 4, 5) X(pattern, 1, 3, 7) LARGE_PATTERN_TILES(X) LARGE_TILES(X)
#elif defined(NEON_SDOT)
#define VARIANT neon_sdot_variant
#define NAME "neon-sdot"
#define VECTOR_BYTES 16
#define ELEMENT_BITS 8
#define TILES(X) LARGE_TILES(X)
#elif defined(NEON_INT8)
#define VARIANT neon_int8_variant
#define NAME "neon-int8"
#define VECTOR_BYTES 16
#define ELEMENT_BITS 8
#define PRODUCT_COST 4
#define TILES(X) X(window, 1, 3, 4) DENSE_THREES(X) SMALL_TILES(X)
#endif

#if defined(__aarch64__)
#define FLOAT_VARIANT neon_variant
#endif

#ifndef FLOAT_VARIANT
#define FLOAT_VARIANT VARIANT
#endif
#ifndef LOOKUP_COST
#define LOOKUP_COST 16
#endif
#ifndef PAIRS_SATURATE
#define PAIRS_SATURATE false
#endif
#ifndef DEPTHWISE_LINES
#define DEPTHWISE_LINES 4
#endif
#ifndef PRODUCT_COST
#define PRODUCT_COST 1
#endif

#define IS_INT8 (ELEMENT_BITS == 8)
#define UNIT_CHANNELS (IS_INT8 ? QUAD : 1)
#define LANES (VECTOR_BYTES / (ELEMENT_BITS == 16 ? 2 : 4))

#if IS_INT8 && defined(__x86_64__)
#define STORED_OFFSET 128
#else
#define STORED_OFFSET 0
#endif
