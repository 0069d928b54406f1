// Where the inputs around a position are. Past its own patch's edge, a lane reads its neighbour's, which is a load that
// is misaligned by some lanes.
//
// A line is one row or one column that a sliding window meets, numbered from the first one of the padding. An input's
// offset is its row's plus its column's, and its lanes are those that both have inside the image.
#pragma once

#include "graph/layer.h"
#include "variant.h"

// Of the lanes that have outputs.
typedef enum : uint8_t { NONE_INSIDE, SOME_INSIDE, ALL_INSIDE } Cover;

typedef struct {
  void *masks;         // a vector for each line
  ptrdiff_t *offsets;  // in bytes
  Cover *covers;
} Lines;

// If `ring_rows` is not zero, the input holds only so many lines at a time, each at its number modulo that.
// False if memory runs out.
bool locate_lines(Pool *pool, const Variant *variant, const Layer *layer, Layout input, Layout output, int ring_rows,
                  Lines *rows, Lines *columns);

static inline int floor_divide(int total, int part) { return total < 0 ? -divide_up(-total, part) : total / part; }
