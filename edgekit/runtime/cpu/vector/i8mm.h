// ARM's matrix instruction multiplies two filters by two pixels over eight channels, which is twice a dot product's
// work. Its inputs must be interleaved first, so it gains only where four filters share them: by llvm-mca about a fifth
// on the big cores. It is in the dot product's variant, as nothing else there could use it.
#pragma once

#include "vector.h"

// With fewer entries, reordering the sums costs more than it saves.
enum { FEWEST_I8MM_ENTRIES = 16 };

// Between a vector for each of two filters, and one for each two pixels. It is its own inverse.
INLINE void swap_halves(int cells, Vector *sums) {
  UNROLLED for (int i = 0; i < 2 * cells; i++) {
    Vector *first = &sums[i / cells * 2 * cells + i % cells], *second = first + cells;
    const Vector low = vzip1q_s64(*first, *second), high = vzip2q_s64(*first, *second);
    *first = low, *second = high;
  }
}

// Two entries of four filters.
INLINE void add_entry_pair(int height, int width, const Vector *first, const Vector *second, ptrdiff_t step,
                           const Element *weights, Vector *sums) {
  const Vector filters[] = {vzip1q_s32(load(weights), load(weights + QUAD)),
                            vzip2q_s32(load(weights), load(weights + QUAD))};
  UNROLLED for (int cell = 0; cell < height * width; cell++) {
    const Vector a = first[cell / width * step + cell % width], b = second[cell / width * step + cell % width];
    const Vector pixels[] = {vzip1q_s32(a, b), vzip2q_s32(a, b)};
    UNROLLED for (int i = 0; i < QUAD; i++) {
      // Being volatile keeps them in order, so that the interleaved inputs do not crowd the sums out.
      __asm__ volatile(".arch_extension i8mm\n\tsmmla %0.4s, %1.16b, %2.16b"
                       : "+w"(sums[i * height * width + cell])
                       : "w"(filters[i / 2]), "w"(pixels[i % 2]));
    }
  }
}
