#include "weights.h"

#include <stdlib.h>
#include <string.h>

enum { RANK = 4 };

static int filter_count(const LiteTensor *weights) { return weights->dims->data[0]; }
static int tap_count(const LiteTensor *weights) { return weights->dims->data[1] * weights->dims->data[2]; }
static int channel_count(const LiteTensor *weights) { return weights->dims->data[3]; }

static size_t stored_count(const LiteTensor *weights) {
  if (weights->sparsity) return (size_t)weights->sparsity->dimensions[RANK - 1].indices->size;
  return (size_t)filter_count(weights) * tap_count(weights) * channel_count(weights);
}

static bool only_channels_are_sparse(const LiteTensor *weights) {
  const LiteSparsity *sparsity = weights->sparsity;
  if (sparsity->dimension_count != RANK || !sparsity->traversal_order || sparsity->traversal_order->size != RANK)
    return false;
  for (int axis = 0; axis < RANK; axis++) {
    const LiteDimension *dimension = &sparsity->dimensions[axis];
    const bool is_expected =
        axis == RANK - 1
            ? dimension->format == LITERT_CSR_DIMENSION && dimension->segments && dimension->indices
            : dimension->format == LITERT_DENSE_DIMENSION && dimension->dense_size == weights->dims->data[axis];
    if (!is_expected || sparsity->traversal_order->data[axis] != axis) return false;
  }
  return true;
}

static bool indices_are_sound(const LiteTensor *weights) {
  const LiteDimension *csr = &weights->sparsity->dimensions[RANK - 1];
  const int rows = filter_count(weights) * tap_count(weights);
  const int *starts = csr->segments->data, *channels = csr->indices->data;
  if (csr->segments->size != rows + 1 || starts[0] != 0 || starts[rows] != csr->indices->size) return false;
  for (int row = 0; row < rows; row++) {
    if (starts[row + 1] < starts[row] || starts[row + 1] > csr->indices->size) return false;
    for (int i = starts[row]; i < starts[row + 1]; i++)
      if (channels[i] < 0 || channels[i] >= channel_count(weights)) return false;
  }
  return true;
}

const char *weights_problem(const LiteTensor *weights) {
  if (weights->sparsity && !only_channels_are_sparse(weights))
    return "the sparse encoding is not CSR over input channels";
  if (weights->sparsity && !indices_are_sound(weights)) return "the sparse indices are damaged";
  if (weights->bytes < stored_count(weights) * sizeof(float)) return "the weights are cut short";
  return NULL;
}

size_t count_weights(const LiteTensor *weights) {
  const float *values = weights->data;
  size_t count = 0;
  for (size_t i = 0, stored = stored_count(weights); i < stored; i++) count += values[i] != 0;
  return count;
}

// Sets the weights of one filter in `kernels`, which has one for each channel.
static void spread_filter(const LiteTensor *weights, int filter, Kernel *kernels) {
  const float *values = weights->data;
  const LiteDimension *csr = weights->sparsity ? &weights->sparsity->dimensions[RANK - 1] : NULL;
  for (int tap = 0; tap < tap_count(weights); tap++) {
    const int row = filter * tap_count(weights) + tap;
    const int start = csr ? csr->segments->data[row] : row * channel_count(weights);
    const int end = csr ? csr->segments->data[row + 1] : start + channel_count(weights);
    for (int i = start; i < end; i++) {
      if (values[i] == 0) continue;
      Kernel *kernel = &kernels[csr ? csr->indices->data[i] : i - start];
      kernel->shape |= 1u << tap;
      kernel->weights[tap] = values[i];
    }
  }
}

bool read_filters(const LiteTensor *weights, const float *bias, Filters *filters) {
  const int count = filter_count(weights), channels = channel_count(weights);
  const size_t all_kernels = (size_t)count * channels, weight_count = count_weights(weights);
  // The extra filter's worth of room is where each filter is spread out before its gaps are closed.
  filters->kernels = malloc(((weight_count < all_kernels ? weight_count : all_kernels) + channels) * sizeof(Kernel));
  filters->first = calloc((size_t)count + 1, sizeof(int));
  filters->bias = calloc((size_t)count, sizeof(float));
  if (!filters->kernels || !filters->first || !filters->bias) return false;
  if (bias) memcpy(filters->bias, bias, count * sizeof(float));

  for (int filter = 0, kept = 0; filter < count; filter++) {
    Kernel *spread = memset(filters->kernels + kept, 0, channels * sizeof(Kernel));
    spread_filter(weights, filter, spread);
    for (int channel = 0; channel < channels; channel++) {
      spread[channel].channel = channel;
      if (spread[channel].shape) filters->kernels[kept++] = spread[channel];
    }
    filters->first[filter + 1] = kept;
  }
  return true;
}

void free_filters(Filters *filters) {
  free(filters->first);
  free(filters->kernels);
  free(filters->bias);
  *filters = (Filters){0};
}
