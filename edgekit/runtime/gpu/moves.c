#include "moves.h"

#include "ops/copying.h"
#include "ops/resize.h"

enum { ROWS = 1, COLUMNS, CHANNELS, PADDED = -1 };
enum { BOX_HEADER = 3, BOX_FIELDS = 4 };

// In each of these ops, where an output comes from is a sum of one term for each of its axes. This is the term for a
// place on one axis, in an input whose axes have these strides.
static int source_of(const Node *node, const Tensor *input, const Tensor *output, const int *strides, int axis,
                     int place) {
  const int down = node->slide.stride_y, across = node->slide.stride_x, block = axis == ROWS ? down : across;
  switch (node->kind) {
    case OP_slice: return (node->starts[axis] + place * node->strides[axis]) * strides[axis];
    case OP_pad:
      place -= node->starts[axis];
      return place >= 0 && place < input->dims[axis] ? place * strides[axis] : PADDED;
    case OP_gather_channels: return (axis == CHANNELS ? node->channels[place] : place) * strides[axis];
    case OP_resize:
      if (axis != CHANNELS) place = locate_resized(node->resizing, place, input->dims[axis], output->dims[axis]).first;
      return place * strides[axis];
    case OP_depth_to_space:
      if (axis == CHANNELS) return place * strides[CHANNELS];
      return place / block * strides[axis] +
             place % block * (axis == ROWS ? across : 1) * output->dims[CHANNELS] * strides[CHANNELS];
    case OP_space_to_depth: {
      if (axis != CHANNELS) return place * block * strides[axis];
      const int pixel = place / input->dims[CHANNELS];
      return place % input->dims[CHANNELS] * strides[CHANNELS] + pixel / across * strides[ROWS] + pixel % across;
    }
    default: return place * strides[axis];
  }
}

bool pack_sources(const Schedule *schedule, const GpuStep *step, Constants *constants) {
  const Frame *frame = &schedule->frames[schedule->values[step->input].frame];
  const Extent extent = step->layer.output;
  const int strides[] = {[ROWS] = LANES * frame->pitch, [COLUMNS] = 1, [CHANNELS] = LANES * plane_vectors(frame)};
  const int lengths[] = {[ROWS] = extent.height, [COLUMNS] = extent.width, [CHANNELS] = extent.channels};
  if (!allocate_constants(constants, 0, 1, (size_t)extent.channels + extent.height + round_up(extent.width, LANES)))
    return false;
  *constants->bias = step->node->padding;
  int *entry = constants->table;
  for (const int *axis = (int[]){CHANNELS, ROWS, COLUMNS, 0}; *axis; axis++)
    for (int place = 0; place < lengths[*axis]; place++)
      *entry++ = source_of(step->node, tensor_of(schedule, step->input), tensor_of(schedule, step->output), strides,
                           *axis, place);
  return true;
}

bool pack_bilinear(const GpuStep *step, Constants *constants) {
  const Extent input = step->layer.input, output = step->layer.output;
  const int count = output.height + round_up(output.width, LANES);
  if (!allocate_constants(constants, 0, count, 2 * (size_t)count)) return false;
  for (int i = 0; i < output.height + output.width; i++) {
    const Resizing how = step->node->resizing;
    const Between between = i < output.height ? locate_resized(how, i, input.height, output.height)
                                              : locate_resized(how, i - output.height, input.width, output.width);
    constants->table[2 * i] = between.first;
    constants->table[2 * i + 1] = between.second;
    constants->bias[i] = between.share_of_second;
  }
  return true;
}

bool pack_flat_strides(const Schedule *schedule, const GpuStep *step, Constants *constants) {
  if (!allocate_constants(constants, 0, 0, IMAGE_RANK)) return false;
  const Box output = box_of(tensor_of(schedule, step->output));
  for (int axis = 0; axis < IMAGE_RANK; axis++)
    constants->table[step->node ? step->node->permutation[axis] : axis] = (int)output.to[axis];
  return true;
}

// Along an axis of a result of this rank. Where the tensor is broadcast, it stands still.
static int broadcast_stride(const Tensor *tensor, int axis, int rank) {
  const int own = axis - rank + tensor->rank;
  return own < 0 || tensor->dims[own] == 1 ? 0 : (int)box_of(tensor).from[own];
}

static int input_stride(const Node *node, const Tensor *input, int axis, int rank) {
  if (node->kind == OP_transpose) return broadcast_stride(input, node->permutation[axis], rank);
  return broadcast_stride(input, axis, rank) * (node->kind == OP_slice ? node->strides[axis] : 1);
}

// An axis that goes on where the one inside it ends needs no division of its own.
static bool continues(const int *inner, const int *outer) {
  for (int i = 1; i < BOX_FIELDS; i++)
    if (outer[i] != (int64_t)inner[i] * inner[0]) return false;
  return true;
}

bool pack_box(const Schedule *schedule, const GpuStep *step, Constants *constants) {
  if (!allocate_constants(constants, 0, 0, BOX_HEADER + BOX_FIELDS * MAX_RANK)) return false;
  const Node *node = step->node;
  const Tensor *input = tensor_of(schedule, step->input), *output = tensor_of(schedule, step->output);
  const Box whole = box_of(output);
  const int rank = output->rank, *dims = node->kind == OP_concatenate ? input->dims : output->dims;
  int *table = constants->table, *last = NULL;
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (node->kind == OP_slice) table[1] += node->starts[axis] * broadcast_stride(input, axis, rank);
    if (node->kind == OP_concatenate && axis == node->axis) table[2] = step->start * (int)whole.to[axis];
    if (dims[axis] == 1) continue;
    const int fields[BOX_FIELDS] = {
        dims[axis], input_stride(node, input, axis, rank),
        step->operand == NO_VALUE ? 0 : broadcast_stride(tensor_of(schedule, step->operand), axis, rank),
        (int)whole.to[axis]};
    if (last && continues(last, fields)) {
      *last *= dims[axis];
      continue;
    }
    last = table + BOX_HEADER + BOX_FIELDS * table[0]++;
    for (int i = 0; i < BOX_FIELDS; i++) last[i] = fields[i];
  }
  return true;
}
