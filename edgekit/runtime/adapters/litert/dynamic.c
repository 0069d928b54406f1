#include "dynamic.h"

enum { ALWAYS = 0 };

// Operators, and as bits the inputs that set their output's size. Those without a name in litert.h go by number.
static const struct {
  int code;
  unsigned inputs;
} SIZED[] = {
    {LITERT_EXPAND_DIMS, 0b10},
    {LITERT_MEAN, 0b10},
    {LITERT_PAD, 0b10},
    {LITERT_PADV2, 0b10},
    {LITERT_RESHAPE, 0b10},
    {LITERT_RESIZE_BILINEAR, 0b10},
    {LITERT_RESIZE_NEAREST_NEIGHBOR, 0b10},
    {LITERT_SLICE, 0b110},
    {LITERT_SPLIT, 0b1},
    {LITERT_SPLIT_V, 0b110},
    {LITERT_STRIDED_SLICE, 0b1110},
    {LITERT_SUM, 0b10},
    {LITERT_TRANSPOSE, 0b10},
    {LITERT_TRANSPOSE_CONV, 0b1},
    {37, 0b110},    // BATCH_TO_SPACE_ND
    {38, 0b110},    // SPACE_TO_BATCH_ND
    {48, 0b10},     // TOPK_V2
    {69, 0b10},     // TILE
    {94, 0b1},      // FILL
    {96, 0b111},    // RANGE
    {100, 0b10},    // MIRROR_PAD
    {103, ALWAYS},  // UNIQUE
    {109, ALWAYS},  // WHERE
    {122, 0b100},   // SCATTER_ND
    {130, 0b10},    // BROADCAST_TO
};

static bool may_be_dynamic(const Subgraph *subgraph, const HostNode *node) {
  for (size_t i = 0; i < sizeof SIZED / sizeof *SIZED; i++) {
    if (SIZED[i].code != node->code) continue;
    for (int input = 0; input < node->inputs->size && SIZED[i].inputs >> input; input++) {
      const int tensor = node->inputs->data[input];
      if (SIZED[i].inputs >> input & 1 && tensor != LITERT_NO_TENSOR && !stored_tensor(subgraph, tensor)) return true;
    }
    return SIZED[i].inputs == ALWAYS;
  }
  return false;
}

int first_dynamic_position(const Subgraph *subgraph) {
  int position = 0;
  while (position < subgraph->order->size &&
         !may_be_dynamic(subgraph, &subgraph->nodes[subgraph->order->data[position]]))
    position++;
  return position;
}
