#include "schedule.h"

#include <stdlib.h>

#include "tiling.h"

// A layer may need both of its inputs in both layouts, and its output too.
enum { MOST_PER_LAYER = 6 };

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
    schedule->stores[value->store] = (Store){FLAT, (element_count(given) + LANES - 1) / LANES};
  } else {
    *value = (Value){tensor, frame_of(schedule, extent_of(given)), .channels = extent_of(given).channels};
  }
  return schedule->value_count++;
}

static int find_value(const Schedule *schedule, int tensor, bool is_flat) {
  for (int i = 0; i < schedule->value_count; i++)
    if (schedule->values[i].tensor == tensor && (schedule->values[i].frame == FLAT) == is_flat) return i;
  return NO_VALUE;
}

static void add_step(Schedule *schedule, GpuStep step) {
  const int values[] = {step.input, step.residual, step.output};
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

// The tensor in this layout, uploaded or converted if need be.
static int need(const Scheduler *scheduler, int tensor, bool is_flat) {
  Schedule *schedule = scheduler->schedule;
  if (find_value(schedule, tensor, true) == NO_VALUE && find_value(schedule, tensor, false) == NO_VALUE)
    add_transfer(scheduler, add_value(scheduler, tensor, true), true);
  const int found = find_value(schedule, tensor, is_flat);
  if (found != NO_VALUE) return found;
  const Extent extent = extent_of(&scheduler->tensors[tensor]);
  GpuStep step = {.layer = {.input = extent, .output = extent, .before_add = UNBOUNDED, .after_add = UNBOUNDED},
                  .input = find_value(schedule, tensor, !is_flat),
                  .residual = NO_VALUE,
                  .output = add_value(scheduler, tensor, is_flat)};
  step.tiling = plain_tiling(scheduler->gpu, is_flat ? GPU_TO_FLAT : GPU_TO_PLANES, &step.layer);
  add_step(schedule, step);
  return step.output;
}

static bool add_layer(const Scheduler *scheduler, const Node *node, const Options *options) {
  Schedule *schedule = scheduler->schedule;
  const OpKind kind = node->kind;
  GpuStep step = {node, layer_of(schedule->graph, node, true), .residual = NO_VALUE};
  step.input = need(scheduler, node->inputs[0], kind == OP_fully_connected || kind == OP_reshape);
  if (kind == OP_reshape) {
    schedule->values[schedule->value_count++] = (Value){node->output, FLAT, schedule->values[step.input].store};
    return true;
  }
  if (step.layer.adds) step.residual = need(scheduler, node->steps[step.layer.residual_step].operand, false);
  if (kind == OP_fully_connected) step.layer.input = (Extent){1, 1, node->weights.channels};
  if (kind == OP_fully_connected) step.layer.output = (Extent){1, 1, node->weights.filters};
  if (kind == OP_mean) step.layer.output = (Extent){1, 1, step.layer.input.channels};
  step.output = add_value(scheduler, node->output, kind == OP_fully_connected || kind == OP_mean);
  const bool is_tiled = choose_tiling(scheduler->gpu, options, schedule->graph, &step);
  add_step(schedule, step);
  return is_tiled;
}

static void make_room(Frame *frame, const GpuStep *step) {
  const Layer *layer = &step->layer;
  const Slide slide = layer->slide;
  const int bottom = slide.height - 1 - slide.pad_top, right = slide.width - 1 - slide.pad_left;
  const int tiled_rows = tiles_down(layer, step->tiling.rows) * step->tiling.rows;
  frame->top = max_int(frame->top, slide.pad_top);
  frame->left = max_int(frame->left, divide_up(slide.pad_left, LANES));
  frame->rows = max_int(frame->rows, (layer->output.height - 1) * slide.stride_y + bottom + 1);
  frame->pitch = max_int(frame->pitch, ((layer->output.width - 1) * slide.stride_x + right) / LANES + 1);
  frame->last_row = max_int(frame->last_row, (tiled_rows - 1) * slide.stride_y + bottom);
  frame->last_vector =
      max_int(frame->last_vector, ((tiles_across(layer) * LANES - 1) * slide.stride_x + right) / LANES);
}

static void size_frames(Schedule *schedule) {
  for (const GpuStep *step = schedule->steps; step < schedule->steps + schedule->step_count; step++)
    if (is_generated(step->tiling.kernel)) make_room(&schedule->frames[schedule->values[step->input].frame], step);
  for (Frame *frame = schedule->frames; frame < schedule->frames + schedule->frame_count; frame++) {
    frame->rows = max_int(frame->rows, frame->height + frame->top);
    frame->pitch = max_int(frame->pitch, divide_up(frame->width, LANES) + frame->left);
  }
}

static void share_stores(Schedule *schedule) {
  for (int number = 0; number < schedule->step_count; number++) {
    Value *value = &schedule->values[schedule->steps[number].output];
    if (value->frame == FLAT) continue;
    Store *store = schedule->stores, *end = store + schedule->store_count;
    while (store < end && (store->frame != value->frame || store->last_step >= number)) store++;
    if (store == end) schedule->stores[schedule->store_count++] = (Store){value->frame};
    const Frame *frame = &schedule->frames[value->frame];
    store->channels = max_int(store->channels, value->channels);
    store->last_step = value->last_step;
    const size_t rows = (size_t)(store->channels - 1) * frame->rows + max_int(frame->rows, frame->last_row + 1);
    store->vectors = (frame->top + rows) * frame->pitch + frame->left + frame->last_vector;
    value->store = (int)(store - schedule->stores);
  }
}

bool make_schedule(Schedule *schedule, const Graph *graph, const Gpu *gpu, const Options *options) {
  const size_t most = (size_t)graph->node_count * MOST_PER_LAYER;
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
    if (!add_layer(&scheduler, node, options)) return false;
    if (output_of(graph, node)->is_output) add_transfer(&scheduler, need(&scheduler, node->output, true), false);
  }
  size_frames(schedule);
  share_stores(schedule);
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
