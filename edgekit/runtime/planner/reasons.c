#include "reasons.h"

const char NOT_SPARSE[] = "not next to a sparse convolution";

// The shares of zeros that are tried, in percent. An observer may keep a reason, so each is a constant.
#define ZEROS(X) X(25) X(30) X(35) X(40) X(45) X(50) X(55) X(60) X(65) X(70) X(75) X(80) X(85) X(90) X(95) X(98)
#define TOO_FEW(percent, how) "too few zeros to beat the dense kernel; about " #percent "%" how " would be enough"
#define LIST_SHARE(percent) {percent, TOO_FEW(percent, ""), TOO_FEW(percent, " in blocks of four")},
static const struct {
  int percent;
  const char *in_floats, *in_int8;
} SHARES[] = {ZEROS(LIST_SHARE)};

enum { SHARE_COUNT = sizeof SHARES / sizeof *SHARES };

static const char *reason_without_weights(const Node *node) {
  if (node->kind == OP_lookup) return "the table is stored densely";
  return node->kind == OP_convolution || node->kind == OP_fully_connected ? NULL : NOT_SPARSE;
}

static double places_of(const Node *node) { return node->factor * all_weights(&node->weights); }

// They lie at random, and in int8 in whole quads.
static double cost_with_zeros(Kernel kernel, int percent) {
  Node node = *kernel.node;
  const int unit = has_int8_weights(&node.weights) ? QUAD : 1;
  const double kept = places_of(&node) * (100 - percent) / 100;
  const double units = all_weights(&node.weights) / node.weights.channels * divide_up(node.weights.channels, unit);
  const Statistics statistics = {.sparse_entries = units * kept / all_weights(&node.weights), .dense_entries = units};
  node.weights.count = (size_t)kept;
  node.statistics = &statistics;
  kernel.node = &node;
  return kernel.method->cost(&kernel);
}

static const char *word(const Node *node, int place) {
  while (place < SHARE_COUNT && places_of(node) * (100 - SHARES[place].percent) / 100 >= (double)node->weights.count)
    place++;
  if (place == SHARE_COUNT) return "too small to beat the dense kernel with any share of zeros";
  return has_int8_weights(&node->weights) ? SHARES[place].in_int8 : SHARES[place].in_floats;
}

const char *reason_to_leave(const Kernel *kernel, double shortfall) {
  const char *reason = reason_without_weights(kernel->node);
  if (reason) return reason;
  const int images = is_patches(kernel->tiling.input) ? kernel_input(kernel)->dims[0] : 1;
  const double wanted = kernel->method->cost((Kernel[]){*kernel}) - shortfall / images;
  int first = 0;
  for (int end = SHARE_COUNT; first < end;) {
    const int middle = (first + end) / 2;
    if (cost_with_zeros(*kernel, SHARES[middle].percent) < wanted) end = middle;
    else first = middle + 1;
  }
  return word(kernel->node, first);
}

const char *reason_by_weights(const Node *node, double share) {
  int place = 0;
  while (place < SHARE_COUNT && 100 - SHARES[place].percent > 100 * share) place++;
  return reason_without_weights(node) ?: word(node, place);
}
