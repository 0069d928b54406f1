#include "plan.h"

#include <stdlib.h>
#include <string.h>

#include "arena.h"
#include "weights.h"

// At worst a layer converts two inputs twice each and its output once.
enum { MOST_STEPS_PER_LAYER = 6, MOST_BUFFERS_PER_LAYER = 8 };

typedef struct {
  Plan *plan;
  const Graph *graph;
  const LitePartition *partition;
  int threads;
} Builder;

static int add_buffer(const Builder *builder, int tensor, Layout layout) {
  Plan *plan = builder->plan;
  const bool is_shared =
      lite_ints_contain(builder->partition->inputs, tensor) || lite_ints_contain(builder->partition->outputs, tensor);
  plan->buffers[plan->buffer_count] = (Buffer){tensor,
                                               builder->graph->context->tensors[tensor].dims->data[0],
                                               tensor_extent(builder->graph, tensor),
                                               layout,
                                               .is_external = is_shared && !layout.lanes,
                                               .first_step = plan->step_count,
                                               .last_step = plan->step_count};
  return plan->buffer_count++;
}

static Step *add_step(Plan *plan, Step step) {
  plan->buffers[step.input].last_step = plan->step_count;
  if (step.addend != NO_BUFFER) plan->buffers[step.addend].last_step = plan->step_count;
  plan->steps[plan->step_count] = step;
  return &plan->steps[plan->step_count++];
}

// The tensor's newest buffer in patches, if it has one.
static int find_patches(const Plan *plan, int tensor) {
  for (int i = plan->buffer_count - 1; i >= 0; i--)
    if (plan->buffers[i].tensor == tensor && plan->buffers[i].layout.lanes) return i;
  return NO_BUFFER;
}

// The tensor's buffer in this layout, with the steps that convert it if there is none yet.
static int require(const Builder *builder, int tensor, Layout layout) {
  Plan *plan = builder->plan;
  if (tensor == LITERT_NO_TENSOR) return NO_BUFFER;
  for (int i = 0; i < plan->buffer_count; i++)
    if (plan->buffers[i].tensor == tensor && same_layout(plan->buffers[i].layout, layout)) return i;

  const int source = layout.lanes ? require(builder, tensor, CHANNEL_LAST) : find_patches(plan, tensor);
  const int buffer = add_buffer(builder, tensor, layout);
  if (source != NO_BUFFER) {
    const int rows = plan->buffers[layout.lanes ? buffer : source].layout.patch_height;
    add_step(plan, (Step){layout.lanes ? STEP_TO_PATCHES : STEP_FROM_PATCHES, NO_NODE, source, NO_BUFFER, buffer,
                          .tasks = rows});
  }
  return buffer;
}

static Step *add_layer_step(const Builder *builder, StepKind kind, const Layer *layer, Layout input, Layout addend,
                            Layout output) {
  Step step = {kind, layer->op->node, .tasks = tensor_extent(builder->graph, layer->output).height, .layer = *layer};
  step.input = require(builder, layer->input, input);
  step.addend = require(builder, layer->addend, addend);
  step.output = add_buffer(builder, layer->output, output);
  return add_step(builder->plan, step);
}

static AtHand layouts_at_hand(const Plan *plan, const Layer *layer) {
  AtHand at_hand = {CHANNEL_LAST, CHANNEL_LAST};
  const int input = find_patches(plan, layer->input);
  if (input != NO_BUFFER) at_hand.input = plan->buffers[input].layout;
  // Tensors of one size tend to be added together later, so the newest one's layout counts as the output's.
  for (const Buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
    if (buffer->layout.lanes && buffer->extent.height == layer->conv.output.height &&
        buffer->extent.width == layer->conv.output.width && (!layer->conv.adds || buffer->tensor == layer->addend))
      at_hand.output = buffer->layout;
  return at_hand;
}

static bool add_conv(const Builder *builder, const Layer *layer) {
  const Plan *plan = builder->plan;
  const Op *op = layer->op;
  const LiteTensor *tensors = builder->graph->context->tensors;
  const Tiling tiling = plan->variant->lanes
                            ? choose_tiling(plan->variant, &layer->conv, op->weight_count, layouts_at_hand(plan, layer))
                            : (Tiling){0};
  Step *step = add_layer_step(builder, tiling.tile ? STEP_VECTOR_CONV : STEP_REFERENCE_CONV, layer, tiling.input,
                              tiling.output, tiling.result);
  if (!read_filters(&tensors[op->weights], op->bias == LITERT_NO_TENSOR ? NULL : tensors[op->bias].data,
                    &step->filters))
    return false;
  if (step->kind == STEP_REFERENCE_CONV) return true;
  step->packed = pack_conv(&layer->conv, &tiling, &step->filters, builder->threads);
  free_filters(&step->filters);
  if (step->packed) step->tasks = packed_tasks(step->packed);
  return step->packed;
}

static bool add_layer(const Builder *builder, const Layer *layer) {
  if (layer->op->kind != OP_CONV) {
    const StepKind kind = layer->op->kind == OP_MAX_POOL ? STEP_MAX_POOL : STEP_ADD_AND_CLAMP;
    add_layer_step(builder, kind, layer, CHANNEL_LAST, CHANNEL_LAST, CHANNEL_LAST);
  } else if (!add_conv(builder, layer)) {
    return false;
  }
  if (lite_ints_contain(builder->partition->outputs, layer->output)) require(builder, layer->output, CHANNEL_LAST);
  return true;
}

Plan *build_plan(const Graph *graph, const LitePartition *partition, const Layer *layers, int layer_count,
                 const Variant *variant, int threads) {
  Plan *plan = calloc(1, sizeof *plan);
  if (!plan) return NULL;
  plan->variant = variant;
  plan->steps = calloc((size_t)layer_count * MOST_STEPS_PER_LAYER + 1, sizeof(Step));
  plan->buffers = calloc((size_t)layer_count * MOST_BUFFERS_PER_LAYER + 1, sizeof(Buffer));
  const Builder builder = {plan, graph, partition, threads};
  bool is_whole = plan->steps && plan->buffers;
  for (int i = 0; is_whole && i < layer_count; i++) is_whole = add_layer(&builder, &layers[i]);
  if (is_whole && allocate_arena(plan, threads)) return plan;
  free_plan(plan);
  return NULL;
}

void free_plan(Plan *plan) {
  if (!plan) return;
  for (int i = 0; i < plan->step_count; i++) {
    free_packed_conv(plan->steps[i].packed);
    free_filters(&plan->steps[i].filters);
  }
  free(plan->steps);
  free(plan->buffers);
  free(plan->arena);
  free(plan);
}

bool plan_matches_tensors(const Plan *plan, const LiteContext *context) {
  for (const Buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
    const LiteInts *dims = context->tensors[buffer->tensor].dims;
    const int planned[] = {buffer->batch, buffer->extent.height, buffer->extent.width, buffer->extent.channels};
    if (dims->size != 4 || memcmp(dims->data, planned, sizeof planned)) return false;
  }
  return true;
}
