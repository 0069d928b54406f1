#include "tensors.h"

#include <stdlib.h>
#include <string.h>

#include "ops/op.h"
#include "sparse.h"

static const char DAMAGED[] = "the sparse indices are damaged or out of order";

static bool is_scale(float scale) { return scale > 0 && scale < INFINITY; }

// Zero for a shape beyond the limits.
static size_t count_elements(const LiteTensor *tensor, int longest_side) {
  if (!tensor->dims || tensor->dims->size > MAX_RANK) return 0;
  int64_t elements = 1;
  for (int axis = 0; axis < tensor->dims->size; axis++) {
    const int side = tensor->dims->data[axis];
    if (side < 1 || side > longest_side || (elements *= side) > MAX_ELEMENTS) return 0;
  }
  return (size_t)elements;
}

Tensor describe_tensor(const LiteTensor *given, int id) {
  Tensor tensor = {id};
  if (!count_elements(given, MAX_ELEMENTS) || given->sparsity) return tensor;
  tensor.rank = given->dims->size;
  memcpy(tensor.dims, given->dims->data, tensor.rank * sizeof(int));
  if (given->type == LITERT_FLOAT32) tensor.type = TYPE_FLOAT32;
  if (given->type == LITERT_INT32) tensor.type = TYPE_INT32;
  const bool is_unsigned = given->type == LITERT_UINT8;
  const int64_t zero_point = given->zero_point - 128ll * is_unsigned;
  if ((given->type == LITERT_INT8 || is_unsigned) && is_scale(given->scale) && zero_point >= INT8_MIN &&
      zero_point <= INT8_MAX) {
    tensor.type = TYPE_INT8;
    tensor.is_unsigned = is_unsigned;
    tensor.quantisation = (Quantisation){given->scale, (int)zero_point};
  }
  return tensor;
}

// Whether the constant is what unpacks into the tensor, in a type that edgekit reads.
static bool is_stored_form(const LiteTensor *stored, const LiteTensor *given) {
  if (!stored || !stored->dims || !given->dims || stored->dims->size != given->dims->size ||
      memcmp(stored->dims->data, given->dims->data, given->dims->size * sizeof(int)))
    return false;
  if (given->type == LITERT_FLOAT32)
    return stored->type == LITERT_FLOAT32 || stored->type == LITERT_FLOAT16 || stored->type == LITERT_INT8;
  return stored->type == given->type &&
         (given->type == LITERT_INT8 || given->type == LITERT_UINT8 || given->type == LITERT_INT32);
}

static Storage storage_of(const LiteTensor *stored) {
  if (stored->type == LITERT_INT8 || stored->type == LITERT_UINT8) return STORED_INT8;
  return stored->type == LITERT_FLOAT16 ? STORED_FLOAT16 : STORED_FLOAT32;
}

static const void *dense_values(Pool *pool, const LiteTensor *stored, size_t count) {
  const size_t bytes = storage_bytes(storage_of(stored));
  if (!stored->sparsity) return stored->bytes < count * bytes ? NULL : stored->data;
  char *dense = pool_allocate(pool, count * bytes);
  return dense && expand_sparse(stored, bytes, dense) ? dense : NULL;
}

// With sound scales: one in all, or one for each index on an axis.
static const LiteAffine *affine_of(const LiteTensor *stored) {
  const LiteAffine *affine = stored->quantization;
  if (stored->quantization_type != LITERT_AFFINE || !affine || !affine->scales || !affine->zero_points ||
      !affine->zero_points->size)
    return NULL;
  const bool has_axis = affine->axis >= 0 && affine->axis < stored->dims->size;
  if (affine->scales->size != 1 && (!has_axis || affine->scales->size != stored->dims->data[affine->axis])) return NULL;
  for (int i = 0; i < affine->scales->size; i++)
    if (!is_scale(affine->scales->data[i])) return NULL;
  return affine;
}

static const float *dequantise_constant(Pool *pool, const LiteTensor *stored, const int8_t *values, size_t count) {
  const LiteAffine *affine = affine_of(stored);
  float *reals = affine ? POOL_ARRAY(pool, float, count) : NULL;
  size_t run = 1;
  for (int axis = stored->dims->size - 1; reals && affine->scales->size > 1 && axis > affine->axis; axis--)
    run *= stored->dims->data[axis];
  for (size_t i = 0; reals && i < count; i++) {
    const size_t place = i / run % affine->scales->size;
    reals[i] =
        (values[i] - (float)affine->zero_points->data[place % affine->zero_points->size]) * affine->scales->data[place];
  }
  return reals;
}

static const int8_t *make_signed(Pool *pool, const uint8_t *values, size_t count) {
  int8_t *lowered = POOL_ARRAY(pool, int8_t, count);
  for (size_t i = 0; lowered && i < count; i++) lowered[i] = (int8_t)(values[i] - 128);
  return lowered;
}

const void *read_constant(const Subgraph *subgraph, Pool *pool, int tensor) {
  const LiteTensor *stored = stored_tensor(subgraph, tensor);
  if (!stored || !is_stored_form(stored, &subgraph->context->tensors[tensor])) return NULL;
  const size_t count = count_elements(stored, MAX_ELEMENTS);
  const void *values = count ? dense_values(pool, stored, count) : NULL;
  if (values && stored->type == LITERT_UINT8) return make_signed(pool, values, count);
  if (!values || stored->type == subgraph->context->tensors[tensor].type) return values;
  if (stored->type == LITERT_INT8) return dequantise_constant(pool, stored, values, count);
  float *wide = POOL_ARRAY(pool, float, count);
  for (size_t i = 0; wide && i < count; i++) wide[i] = stored_value(values, STORED_FLOAT16, i);
  return wide;
}

bool read_ints(const Subgraph *subgraph, int tensor, int count, int *values) {
  if (tensor == LITERT_NO_TENSOR) return false;
  const LiteTensor *given = &subgraph->context->tensors[tensor];
  const size_t bytes = given->type == LITERT_INT64 ? 8 : 4;
  if (given->allocation != LITERT_CONSTANT || (given->type != LITERT_INT32 && given->type != LITERT_INT64) ||
      given->sparsity || given->bytes != count * bytes)
    return false;
  for (int i = 0; i < count; i++) {
    int64_t wide;
    memcpy(&values[i], (const char *)given->data + i * bytes, sizeof(int));
    if (bytes == 8 && (memcpy(&wide, (const char *)given->data + i * bytes, bytes), wide != values[i])) return false;
  }
  return true;
}

static bool read_scales(const LiteTensor *stored, int filter_axis, Weights *weights) {
  const LiteAffine *affine = affine_of(stored);
  if (!affine || (affine->scales->size > 1 && affine->axis != filter_axis)) return false;
  weights->scales = affine->scales->data;
  weights->has_one_scale = affine->scales->size == 1;
  for (int i = 0; i < affine->zero_points->size; i++)
    if (affine->zero_points->data[i]) return false;
  return true;
}

// A pruned weight of uint8 is at the zero point.
static const char *centre_weights(Pool *pool, const LiteTensor *stored, Weights *weights) {
  const LiteAffine *affine = affine_of(stored);
  const int zero = affine ? affine->zero_points->data[0] : 0;
  if (!affine || affine->scales->size > 1 || zero < UINT8_MAX - LARGEST_IN_TWO_PARTS || zero > LARGEST_IN_TWO_PARTS)
    return "the uint8 weights do not have one scale, with values on both sides of zero";
  const size_t count = stored_count(weights);
  const uint8_t *values = weights->values;
  int16_t *centred = POOL_ARRAY(pool, int16_t, count);
  for (size_t i = 0; centred && i < count; i++) centred[i] = (int16_t)(values[i] - zero);
  weights->storage = STORED_INT16, weights->values = centred;
  weights->scales = affine->scales->data, weights->has_one_scale = true;
  return centred ? NULL : OUT_OF_MEMORY;
}

// Other blocks and orders become CSR, so that the dense form lasts only for one layer.
static const char *recode_as_csr(Pool *pool, const LiteTensor *stored, Weights *weights) {
  Pool scratch = {0};
  Weights dense = *weights;
  CsrWriter writer;
  const char *problem = (dense.values = dense_values(&scratch, stored, (size_t)all_weights(weights))) ? NULL : DAMAGED;
  if (!problem && !open_csr(&writer, pool, dense, count_weights(&dense))) problem = OUT_OF_MEMORY;
  for (int row = 0; !problem && row < dense.filters * dense.taps; row++) {
    for (int channel = 0; channel < dense.channels; channel++)
      copy_to_csr(&writer, &dense, (size_t)row * dense.channels + channel, channel);
    end_csr_row(&writer);
  }
  if (!problem) *weights = writer.weights;
  pool_free(&scratch);
  return problem;
}

// A depthwise layer's kernel has no use for zeros.
static const char *read_values(Pool *pool, const LiteTensor *stored, bool is_depthwise, bool is_checked,
                               Weights *weights) {
  if (stored->sparsity && is_depthwise)
    return (weights->values = dense_values(pool, stored, (size_t)all_weights(weights))) ? NULL : DAMAGED;
  if (stored->sparsity && !is_plain_csr(stored)) return recode_as_csr(pool, stored, weights);
  if (stored->sparsity && !is_checked && !has_sound_csr(stored, weights)) return DAMAGED;
  if (stored->sparsity) adopt_csr(stored, weights);
  return stored->bytes < stored_count(weights) * storage_bytes(weights->storage) ? "the weights are cut short" : NULL;
}

const char *read_weights(const Subgraph *subgraph, Pool *pool, int tensor, int bias, int rank, int filter_axis,
                         bool as_floats, Weights *weights) {
  static const char NOT_CONSTANT[] = "the weights are not float or int8 constants within the size limits";
  const LiteTensor *tensors = subgraph->context->tensors, *stored = stored_tensor(subgraph, tensor);
  if (!stored || !is_stored_form(stored, &tensors[tensor]) || stored->type == LITERT_INT32 ||
      stored->dims->size != rank || !count_elements(stored, LONGEST_SIDE))
    return NOT_CONSTANT;
  const int *dims = stored->dims->data;
  *weights =
      (Weights){dims[0], rank == IMAGE_RANK ? dims[1] * dims[2] : 1, dims[rank - 1], storage_of(stored), stored->data};
  const bool is_dequantised = tensors[tensor].type == LITERT_FLOAT32;
  if (stored->type == LITERT_INT8 && (as_floats || is_dequantised))
    weights->storage = STORED_SCALED, weights->is_hybrid = !is_dequantised;
  if (bias != LITERT_NO_TENSOR) {
    const bool is_fitting = tensors[bias].type == (has_int8_weights(weights) ? LITERT_INT32 : LITERT_FLOAT32) &&
                            count_elements(&tensors[bias], LONGEST_SIDE) == (size_t)dims[filter_axis];
    if (!is_fitting || !(weights->bias = read_constant(subgraph, pool, bias))) return NOT_CONSTANT;
  }
  size_t *known_count = &subgraph->weight_counts[tensor];
  const bool is_checked = *known_count && !filter_axis;
  const char *problem = read_values(pool, stored, filter_axis > 0, is_checked, weights);
  if (problem) return problem;
  const bool has_least = !is_checked && weights->storage == STORED_INT8 && stored->type == LITERT_INT8 &&
                         memchr(weights->values, INT8_MIN, stored_count(weights));
  if (stored->type == LITERT_INT8 && (has_least || !read_scales(stored, filter_axis, weights)))
    return "the int8 weights are not symmetric for each filter";
  if (stored->type == LITERT_UINT8 && (problem = centre_weights(pool, stored, weights))) return problem;
  weights->count = is_checked ? *known_count : count_weights(weights);
  // The same tensor may get other checks from a depthwise layer, or from one of floats.
  if (!filter_axis && weights->storage != STORED_SCALED) *known_count = weights->count;
  return NULL;
}
