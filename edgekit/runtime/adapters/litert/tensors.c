#include "tensors.h"

#include <string.h>

// Filter numbers are 16 bits wide in a stream. The other limit keeps every count and index within an int.
enum { LONGEST_AXIS = 65535, MAX_ELEMENTS = 1 << 28 };

static bool has_usable_dims(const LiteTensor *tensor, int rank) {
  if (!tensor || !tensor->dims || tensor->dims->size != rank) return false;
  int64_t elements = 1;
  for (int axis = 0; axis < rank; axis++) {
    const int side = tensor->dims->data[axis];
    if (side < 1 || side > LONGEST_AXIS || (elements *= side) > MAX_ELEMENTS) return false;
  }
  return true;
}

static bool is_scale(float scale) { return scale > 0 && scale < INFINITY; }

bool is_image(const LiteTensor *tensor) {
  if (!has_usable_dims(tensor, IMAGE_RANK) || tensor->sparsity) return false;
  return tensor->type == LITERT_FLOAT32 || (tensor->type == LITERT_INT8 && is_scale(tensor->scale) &&
                                            tensor->zero_point >= INT8_MIN && tensor->zero_point <= INT8_MAX);
}

bool is_constant(const LiteTensor *tensor, int type, size_t count) {
  return tensor && tensor->allocation == LITERT_CONSTANT && tensor->type == type && !tensor->sparsity &&
         tensor->bytes == count * (type == LITERT_INT8 ? 1 : 4);
}

Extent extent_of(const LiteTensor *image) {
  return (Extent){image->dims->data[1], image->dims->data[2], image->dims->data[3]};
}

Quantisation quantisation_of(const LiteTensor *image) {
  return image->type == LITERT_INT8 ? (Quantisation){image->scale, image->zero_point} : (Quantisation){0};
}

static bool only_channels_are_sparse(const LiteTensor *weights) {
  const LiteSparsity *sparsity = weights->sparsity;
  const int rank = weights->dims->size;
  if (sparsity->dimension_count != rank || !sparsity->traversal_order || sparsity->traversal_order->size != rank)
    return false;
  for (int axis = 0; axis < rank; axis++) {
    const LiteDimension *dimension = &sparsity->dimensions[axis];
    const bool is_expected =
        axis == rank - 1
            ? dimension->format == LITERT_CSR_DIMENSION && dimension->segments && dimension->indices
            : dimension->format == LITERT_DENSE_DIMENSION && dimension->dense_size == weights->dims->data[axis];
    if (!is_expected || sparsity->traversal_order->data[axis] != axis) return false;
  }
  return true;
}

// Each row's channels must rise, which rules out one that is there twice.
static bool indices_are_sound(const LiteDimension *csr, const Weights *view) {
  const int rows = view->filters * view->taps;
  const int *starts = csr->segments->data, *channels = csr->indices->data;
  if (csr->segments->size != rows + 1 || starts[0] != 0 || starts[rows] != csr->indices->size) return false;
  for (int row = 0; row < rows; row++) {
    const int start = starts[row], end = starts[row + 1];
    if (end < start || end > csr->indices->size) return false;
    int faults = start < end && (channels[start] < 0 || channels[end - 1] >= view->channels);
    for (int i = start + 1; i < end; i++) faults += channels[i] <= channels[i - 1];
    if (faults) return false;
  }
  return true;
}

static bool read_scales(const LiteTensor *weights, int filter_axis, Weights *view) {
  const LiteAffine *affine = weights->quantization;
  if (weights->quantization_type != LITERT_AFFINE || !affine || !affine->scales || !affine->zero_points) return false;
  view->scales = affine->scales->data;
  view->has_one_scale = affine->scales->size == 1;
  if (!view->has_one_scale && (affine->axis != filter_axis || affine->scales->size != weights->dims->data[filter_axis]))
    return false;
  for (int i = 0; i < affine->scales->size; i++)
    if (!is_scale(view->scales[i])) return false;
  for (int i = 0; i < affine->zero_points->size; i++)
    if (affine->zero_points->data[i]) return false;
  return !memchr(view->values, INT8_MIN, stored_count(view));
}

const char *read_weights(const LiteTensor *weights, const LiteTensor *stored, const LiteTensor *bias, int rank,
                         int filter_axis, Weights *view) {
  static const char NOT_CONSTANT[] = "the weights are not float32 or int8 constants within the size limits";
  const bool as_int8 = weights->type == LITERT_INT8;
  if (!has_usable_dims(stored, rank) || stored->allocation != LITERT_CONSTANT || stored->type != weights->type ||
      (!as_int8 && weights->type != LITERT_FLOAT32))
    return NOT_CONSTANT;
  const int *dims = stored->dims->data;
  if (!weights->dims || weights->dims->size != rank || memcmp(weights->dims->data, dims, rank * sizeof *dims))
    return NOT_CONSTANT;
  if (bias && !is_constant(bias, as_int8 ? LITERT_INT32 : LITERT_FLOAT32, (size_t)dims[filter_axis]))
    return NOT_CONSTANT;
  const int taps = rank == IMAGE_RANK ? dims[1] * dims[2] : 1;
  *view = (Weights){dims[0], taps, dims[rank - 1], as_int8, stored->data, .bias = bias ? bias->data : NULL};

  if (stored->sparsity) {
    if (filter_axis || !only_channels_are_sparse(stored)) return "the sparse encoding is not CSR over input channels";
    const LiteDimension *csr = &stored->sparsity->dimensions[rank - 1];
    if (!indices_are_sound(csr, view)) return "the sparse indices are damaged or out of order";
    view->row_starts = csr->segments->data;
    view->row_channels = csr->indices->data;
  }
  if (stored->bytes < stored_count(view) * (as_int8 ? 1 : sizeof(float))) return "the weights are cut short";
  if (as_int8 && !read_scales(weights, filter_axis, view)) return "the int8 weights are not symmetric for each filter";
  view->count = count_weights(view);
  return NULL;
}
