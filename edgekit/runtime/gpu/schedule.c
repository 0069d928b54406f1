#include "schedule.h"

#include <stdlib.h>

#include "ops.h"
#include "ops/rowwise.h"
#include "stores.h"
#include "tiling.h"

// A node may need each tensor that it reads or writes in both layouts.
enum { MOST_PER_TENSOR = 2 };

typedef struct {
  Schedule *schedule;
  const Tensor *tensors;
  const Gpu *gpu;
} Scheduler;

static int frame_of(Schedule *schedule, Extent extent) {
  for (int i = 0; i < schedule->frame_count; i++)
    if (schedule->frames[i].height == extent.height && schedule->frames[i].width == extent.width) return i;
  schedule->frames[schedule->frame_count] = (Frame){extent.height, extent.width};
  return schedule->frame_count++;
}

static int add_value(const Scheduler *scheduler, int tensor, bool is_flat) {
  Schedule *schedule = scheduler->schedule;
  const Tensor *given = &scheduler->tensors[tensor];
  Value *value = &schedule->values[schedule->value_count];
  if (is_flat) {
    *value = (Value){tensor, FLAT, schedule->store_count++};
    schedule->stores[value->store] =
        (Store){FLAT, (element_count(given) + LANES - 1) / LANES, .constant = given->constant ? given : NULL};
  } else {
    *value = (Value){tensor, frame_of(schedule, extent_of(given)), NO_STORE, extent_of(given).channels};
  }
  value->whole = schedule->value_count;
  return schedule->value_count++;
}

static int find_value(const Schedule *schedule, int tensor, bool is_flat) {
  for (int i = 0; i < schedule->value_count; i++)
    if (schedule->values[i].tensor == tensor && (schedule->values[i].frame == FLAT) == is_flat) return i;
  return NO_VALUE;
}

static void add_step(Schedule *schedule, GpuStep step) {
  const int values[] = {step.input, step.operand, step.output};
  for (int i = 0; i < 3; i++)
    if (values[i] != NO_VALUE) schedule->values[values[i]].last_step = schedule->step_count;
  schedule->steps[schedule->step_count++] = step;
}

static void add_transfer(const Scheduler *scheduler, int value, bool is_upload) {
  Schedule *schedule = scheduler->schedule;
  const Value *flat = &schedule->values[value];
  const Tensor *tensor = &scheduler->tensors[flat->tensor];
  schedule->transfers[schedule->transfer_count++] =
      (Transfer){tensor->id, flat->store, element_count(tensor) * sizeof(float), is_upload};
}

static bool lies_in_planes(const Schedule *schedule, int tensor) {
  return find_value(schedule, tensor, false) != NO_VALUE;
}

// The tensor in this layout, uploaded or converted if need be.
static int need(const Scheduler *scheduler, int tensor, bool is_flat) {
  Schedule *schedule = scheduler->schedule;
  if (find_value(schedule, tensor, true) == NO_VALUE && !lies_in_planes(schedule, tensor)) {
    const int given = add_value(scheduler, tensor, true);
    if (!scheduler->tensors[tensor].constant) add_transfer(scheduler, given, true);
  }
  const int found = find_value(schedule, tensor, is_flat);
  if (found != NO_VALUE) return found;
  const Extent extent = extent_of(&scheduler->tensors[tensor]);
  GpuStep step = {.layer = {.input = extent, .output = extent},
                  .input = find_value(schedule, tensor, !is_flat),
                  .operand = NO_VALUE,
                  .output = add_value(scheduler, tensor, is_flat)};
  step.tiling = plain_tiling(scheduler->gpu, is_flat ? GPU_TO_FLAT : GPU_TO_PLANES, &step.layer);
  add_step(schedule, step);
  return step.output;
}

// An op that has a kernel for either layout follows its inputs.
static bool stays_in_planes(const Schedule *schedule, const Node *node) {
  bool has_planes = false;
  for (int read = 0; read < read_count(node); read++) has_planes |= lies_in_planes(schedule, tensor_read(node, read));
  for (int i = 0; i < node->step_count; i++)
    if (node->steps[i].broadcast == OTHER_BROADCAST) return false;
  const Tensor *input = input_of(schedule->graph, node), *output = output_of(schedule->graph, node);
  return has_planes && is_one_image(input) && is_one_image(output) &&
         (node->kind != OP_elementwise || same_shape(input, output)) &&
         (node->kind != OP_concatenate || node->axis == IMAGE_RANK - 1);
}

// A convolution's and a matrix's may yet become the sparse one.
static GpuKernel kernel_for(const Schedule *schedule, const Node *node) {
  const Tensor *input = input_of(schedule->graph, node), *output = output_of(schedule->graph, node);
  const bool has_same_pixels = input->dims[1] == output->dims[1] && input->dims[2] == output->dims[2];
  const GpuKernel copy = has_same_pixels ? GPU_COPY_PLANES : GPU_GATHER;
  switch (node->kind) {
    case OP_convolution: return GPU_DENSE;
    case OP_depthwise: return GPU_DEPTHWISE;
    case OP_max_pool: return GPU_MAX_POOL;
    case OP_average_pool: return GPU_AVERAGE_POOL;
    case OP_mean: return GPU_MEAN;
    case OP_fully_connected: return GPU_MATRIX;
    case OP_softmax: return GPU_SOFTMAX;
    case OP_resize: return node->resizing.is_bilinear ? GPU_BILINEAR : GPU_GATHER;
    case OP_transpose: return lies_in_planes(schedule, node->inputs[0]) ? GPU_TO_FLAT : GPU_COPY_BOX;
    case OP_concatenate:
    case OP_elementwise:
    case OP_slice: return stays_in_planes(schedule, node) ? copy : GPU_COPY_BOX;
    case OP_gather_channels:
    case OP_pad: return copy;
    default: return GPU_GATHER;
  }
}

// Most layers have a clamp or an addition at most. They all get the same steps, so that they share their kernels.
static Epilogue epilogue_of(const Node *node, const Layer *layer) {
  if (layer->step_count == node->step_count) {
    const Step add = {FUNCTION_add, .broadcast = PER_ELEMENT,
                      .operand = layer->adds ? node->steps[layer->residual_step].operand : NO_TENSOR};
    return (Epilogue){{clamp_step(layer->before_add), add, clamp_step(layer->after_add)}, 3};
  }
  Epilogue epilogue = {.count = node->step_count};
  for (int i = 0; i < node->step_count; i++) epilogue.steps[i] = node->steps[i];
  return epilogue;
}

static int need_operand(const Scheduler *scheduler, const Epilogue *epilogue, GpuKernel kernel) {
  for (const Step *step = epilogue->steps; step < epilogue->steps + epilogue->count; step++)
    if (has_operand(step) && step->operand != NO_TENSOR)
      return need(scheduler, step->operand, writes_flat(kernel) || step->broadcast == PER_CHANNEL);
  return NO_VALUE;
}

// `written` is the output, or a concatenation's part of it.
static Extent covered_extent(const GpuStep *step, const Tensor *input, const Tensor *written) {
  switch (step->tiling.kernel) {
    case GPU_MATRIX: return (Extent){1, 1, step->node->weights.filters};
    case GPU_MEAN: return (Extent){1, 1, step->layer.input.channels};
    case GPU_SOFTMAX: return (Extent){1, 1, (int)row_count(input)};
    case GPU_COPY_BOX: return (Extent){1, (int)element_count(written), 1};
    case GPU_COPY_PLANES: return extent_of(written);
    case GPU_TO_FLAT: return extent_of(input);
    default: return step->layer.output;
  }
}

// With all the values that lie in it.
static void move_into(Schedule *schedule, int moved, int other, int first_channel) {
  const Value target = schedule->values[other];
  for (Value *value = schedule->values; value < schedule->values + schedule->value_count; value++)
    if (value->whole == moved)
      value->whole = target.whole, value->first_channel += target.first_channel + first_channel;
}

// Returns whether this part of a concatenation needs no copy. Its whole moves into the output if the parts from this
// one on are all of that whole's planes, in their order.
static bool join_in_place(Schedule *schedule, const GpuStep *step, int part) {
  const Value *input = &schedule->values[step->input];
  const int whole = input->whole;
  int matched = 0;
  for (int i = part; whole != step->output && i < step->node->input_count; i++) {
    const int next = find_value(schedule, step->node->inputs[i], false);
    if (next == NO_VALUE || schedule->values[next].whole != whole || schedule->values[next].first_channel != matched)
      break;
    matched += schedule->values[next].channels;
  }
  if (matched == schedule->values[whole].channels) move_into(schedule, whole, step->output, step->start);
  return input->whole == step->output && input->first_channel == step->start;
}

static bool add_node_steps(const Scheduler *scheduler, const Node *node, const Options *options) {
  Schedule *schedule = scheduler->schedule;
  if (node->kind == OP_reshape) {
    const int store = schedule->values[need(scheduler, node->inputs[0], true)].store;
    const int view = schedule->value_count++;
    schedule->values[view] = (Value){node->output, FLAT, store, .whole = view};
    return true;
  }
  const GpuKernel kernel = kernel_for(schedule, node);
  const bool joins = node->kind == OP_concatenate;
  const int output = add_value(scheduler, node->output, writes_flat(kernel));
  const bool only_moves_planes = kernel == GPU_COPY_PLANES && !node->step_count;
  if (only_moves_planes && node->kind == OP_slice && node->strides[IMAGE_RANK - 1] == 1) {
    move_into(schedule, output, need(scheduler, node->inputs[0], false), node->starts[IMAGE_RANK - 1]);
    return true;
  }
  // A kernel may not read an image of the buffer that it writes.
  const bool joins_in_place = joins && only_moves_planes && !scheduler->gpu->reads_images;
  for (int part = 0, start = 0; part < node->input_count; part++) {
    const Tensor *input = &scheduler->tensors[node->inputs[part]];
    GpuStep step = {node, layer_of(schedule->graph, node, true), {kernel}, .output = output, .start = start};
    if (joins) start += input->dims[node->axis];
    step.input = need(scheduler, node->inputs[part], reads_flat(kernel));
    if (joins_in_place && join_in_place(schedule, &step, part)) continue;
    step.epilogue = epilogue_of(node, &step.layer);
    step.operand = need_operand(scheduler, &step.epilogue, kernel);
    if (kernel == GPU_MATRIX) step.layer.input = (Extent){1, 1, node->weights.channels};
    step.layer.output = covered_extent(&step, input, joins ? input : output_of(schedule->graph, node));
    const bool is_tiled = choose_tiling(scheduler->gpu, options, schedule->graph, &step);
    add_step(schedule, step);
    if (!is_tiled) return false;
  }
  return true;
}

bool make_schedule(Schedule *schedule, const Graph *graph, const Gpu *gpu, const Options *options) {
  size_t most = 0;
  for (int i = 0; i < graph->node_count; i++) most += MOST_PER_TENSOR * ((size_t)graph->nodes[i].input_count + 2);
  *schedule = (Schedule){graph,
                         calloc(most, sizeof(GpuStep)),
                         calloc(most, sizeof(Frame)),
                         calloc(most, sizeof(Value)),
                         calloc(most, sizeof(Store)),
                         calloc(most, sizeof(Transfer))};
  if (!schedule->steps || !schedule->frames || !schedule->values || !schedule->stores || !schedule->transfers)
    return false;
  const Scheduler scheduler = {schedule, graph->tensors, gpu};
  for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (!add_node_steps(&scheduler, node, options)) return false;
    if (output_of(graph, node)->is_output) add_transfer(&scheduler, need(&scheduler, node->output, true), false);
  }
  assign_stores(schedule);
  return true;
}

void free_schedule(Schedule *schedule) {
  for (int i = 0; i < schedule->step_count; i++) free(schedule->steps[i].statistics.lengths);
  free(schedule->steps);
  free(schedule->frames);
  free(schedule->values);
  free(schedule->stores);
  free(schedule->transfers);
}
