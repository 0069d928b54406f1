// Looks each byte up in a table of 256, with the widest shuffle that the CPU has.
#pragma once

#include "bytes.h"
#include "cpu/variant.h"

// By the byte in patches, and as such a byte.
INLINE uint8_t table_entry(const Table *table, int byte) {
  return (uint8_t)(table->values[byte ^ 0x80 ^ STORED_OFFSET] + STORED_OFFSET);
}

#if defined(__aarch64__)
static void pack_table(Table *table) {
  for (int i = 0; i < TABLE_LENGTH; i++) table->packed[i] = table_entry(table, i);
}

static void look_up(const Table *table, char *to, const char *from, size_t count) {
  uint8x16x4_t quarters[4];
  UNROLLED for (int i = 0; i < 4; i++) quarters[i] = vld1q_u8_x4(table->packed + 64 * i);
  ROLLED for (size_t at = 0; at < count * VECTOR_BYTES; at += VECTOR_BYTES) {
    const uint8x16_t places = (uint8x16_t)load(from + at);
    uint8x16_t found = vqtbl4q_u8(quarters[0], places);
    UNROLLED for (int i = 1; i < 4; i++) found |= vqtbl4q_u8(quarters[i], places ^ (uint8_t)(64 * i));
    store(to + at, (Vector)found);
  }
}

#elif VECTOR_BYTES == 64
// Shuffles of bytes across a vector, VBMI, came later than VNNI. Without them, a word holds the entries of two bytes
// that differ in their top bit.
static void pack_table(Table *table) {
  const bool is_in_order = table->is_in_order = has_vbmi();
  for (int i = 0; i < TABLE_LENGTH; i++) table->packed[i] = table_entry(table, is_in_order ? i : i / 2 + i % 2 * 128);
}

#if defined(__AVX512BW__)
__attribute__((target("avx512vbmi"))) static void look_up_bytes(const Table *table, char *to, const char *from,
                                                                size_t count) {
  __m512i quarters[4];
  memcpy(quarters, table->packed, sizeof quarters);
  ROLLED for (size_t at = 0; at < count * VECTOR_BYTES; at += VECTOR_BYTES) {
    const __m512i places = (__m512i)load(from + at);
    const Vector low = (Vector)_mm512_permutex2var_epi8(quarters[0], places, quarters[1]);
    const Vector high = (Vector)_mm512_permutex2var_epi8(quarters[2], places, quarters[3]);
    store(to + at, (Vector)SELECT((Bytes)places < 128, (Bytes)low, high));
  }
}
#endif

// By the low six bits of each place.
INLINE Words pick_words(const Words pair[2], Words places) {
#if defined(__AVX512BW__)
  return (Words)_mm512_permutex2var_epi16((__m512i)pair[0], (__m512i)places, (__m512i)pair[1]);
#else
  for (int i = 0; i < 32; i++) places[i] = pair[places[i] / 32 % 2][places[i] % 32];
  return places;
#endif
}

static void look_up(const Table *table, char *to, const char *from, size_t count) {
#if defined(__AVX512BW__)
  if (table->is_in_order) return look_up_bytes(table, to, from, count);
#endif
  Words words[4];
  memcpy(words, table->packed, sizeof words);
  ROLLED for (size_t at = 0; at < count * VECTOR_BYTES; at += VECTOR_BYTES) {
    const Words bytes = (Words)load(from + at);
    Words found[2];
    UNROLLED for (int odd = 0; odd < 2; odd++) {
      const Words places = bytes >> 8 * odd, first = pick_words(words, places), second = pick_words(words + 2, places);
      found[odd] = SELECT((places & 64) == 0, first, second);
    }
    const Words low = (found[0] & 0x00ff) | found[1] << 8, high = found[0] >> 8 | (found[1] & 0xff00);
    store(to + at, (Vector)SELECT((Bytes)bytes < 128, low, high));
  }
}

#else
// A shuffle picks among 16 bytes, and gives zero for a negative place. So each 16 entries of a half are stored as their
// difference from the 16 before, and a place picks from all of them up to its own.
static void pack_table(Table *table) {
  for (int i = 0; i < TABLE_LENGTH; i++)
    table->packed[i] = table_entry(table, i) ^ (i % 128 < BLOCK_BYTES ? 0 : table_entry(table, i - BLOCK_BYTES));
}

static void look_up(const Table *table, char *to, const char *from, size_t count) {
  ROLLED for (size_t at = 0; at < count * VECTOR_BYTES; at += VECTOR_BYTES) {
    const Bytes bytes = (Bytes)load(from + at);
    Vector places = (Vector)(bytes & 127), low = {0}, high = {0};
    UNROLLED for (int first = 0; first < 128; first += BLOCK_BYTES) {
      low ^= X86(shuffle_epi8, load_block(table->packed + first), places);
      high ^= X86(shuffle_epi8, load_block(table->packed + 128 + first), places);
      places = (Vector)((Bytes)places - BLOCK_BYTES);
      KEEP_APART(places);
    }
    store(to + at, SELECT(bytes < 128, low, high));
  }
}
#endif
