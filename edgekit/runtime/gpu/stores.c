#include "stores.h"

static void make_room(Frame *frame, const GpuStep *step) {
  const Layer *layer = &step->layer;
  const Slide slide = layer->slide;
  const int bottom = reach_down(slide) - 1 - slide.pad_top, right = reach_across(slide) - 1 - slide.pad_left;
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
  Value *values = schedule->values;
  for (Value *value = values; value < values + schedule->value_count; value++)
    values[value->whole].last_step = max_int(values[value->whole].last_step, value->last_step);
  for (int number = 0; number < schedule->step_count; number++) {
    Value *value = &values[values[schedule->steps[number].output].whole];
    if (value->store != NO_STORE) continue;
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
  for (Value *value = values; value < values + schedule->value_count; value++)
    value->store = values[value->whole].store;
}

void assign_stores(Schedule *schedule) {
  size_frames(schedule);
  share_stores(schedule);
}
