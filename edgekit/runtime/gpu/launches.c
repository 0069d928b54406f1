#include "launches.h"

#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "packing.h"
#include "program.h"
#include "source.h"
#include "tiling.h"

// So that the GPU starts while the rest is still being queued.
enum { LAUNCHES_PER_FLUSH = 8 };

typedef struct {
  void *buffer, *image;
} Memory;

// As in kernels.cl.
typedef struct {
  int origin, pitch, plane, channels;
} Where;

static Where where(const Schedule *schedule, int value, int channels) {
  if (value == NO_VALUE) return (Where){0};
  if (schedule->values[value].frame == FLAT) return (Where){.channels = channels};
  const Frame *frame = &schedule->frames[schedule->values[value].frame];
  const int plane = plane_vectors(frame);
  return (Where){frame_origin(frame) + schedule->values[value].first_channel * plane, frame->pitch, plane, channels};
}

// An operand with one pixel or one channel stands for all.
static Where operand_place(const Schedule *schedule, const GpuStep *step) {
  if (step->operand == NO_VALUE) return (Where){0};
  Where place = where(schedule, step->operand, side_from_end(tensor_of(schedule, step->operand), 0));
  place.plane = place.channels == 1 ? 0 : place.plane ?: 1;
  return place;
}

static void *create_store(Gpu *gpu, const Store *store) {
  const size_t bytes = store->vectors * LANES * (store->frame == FLAT ? sizeof(float) : stored_bytes(gpu));
  if (!store->constant) return create_buffer(gpu, bytes, NULL);
  // Kernels read whole vectors, which go past the model's own copy.
  void *padded = calloc(1, bytes), *buffer = NULL;
  if (padded) {
    memcpy(padded, store->constant->constant, element_count(store->constant) * sizeof(float));
    buffer = create_buffer(gpu, bytes, padded);
  } else {
    gpu_fails(gpu, OUT_OF_HOST_MEMORY);
  }
  free(padded);
  return buffer;
}

static bool create_stores(Gpu *gpu, const Schedule *schedule, Memory *memories) {
  const Store *stores = schedule->stores;
  for (int i = 0; i < schedule->store_count; i++)
    if (stores[i].frame != FLAT && stores[i].vectors > gpu->largest_image) gpu->reads_images = false;
  for (int i = 0; i < schedule->store_count; i++) {
    const bool is_flat = stores[i].frame == FLAT;
    void *buffer = create_store(gpu, &stores[i]);
    memories[i] =
        (Memory){buffer, gpu->reads_images && !is_flat ? create_image(gpu, buffer, stores[i].vectors) : buffer};
  }
  return !*gpu->failure;
}

// The weights, the bias and the table.
static bool upload_constants(Gpu *gpu, const Schedule *schedule, const GpuStep *step, void **buffers) {
  Constants constants;
  if (pack_constants(schedule, step, &constants)) {
    if (gpu->precision != GPU_FP32) narrow_to_halves(constants.weights, constants.weight_count);
    buffers[0] = create_buffer(gpu, constants.weight_count * stored_bytes(gpu), constants.weights);
    buffers[1] = create_buffer(gpu, constants.bias_count * sizeof(float), constants.bias);
    buffers[2] = create_buffer(gpu, constants.table_count * sizeof(int), constants.table);
  } else {
    gpu_fails(gpu, OUT_OF_HOST_MEMORY);
  }
  free_constants(&constants);
  return !*gpu->failure;
}

static bool set_arguments(Gpu *gpu, const Schedule *schedule, const Memory *memories, const GpuStep *step,
                          void *kernel) {
  const Layer *layer = &step->layer;
  const Memory *input = &memories[schedule->values[step->input].store];
  void *buffers[6] = {is_generated(step->tiling.kernel) ? input->image : input->buffer,
                      (step->operand == NO_VALUE ? input : &memories[schedule->values[step->operand].store])->buffer,
                      memories[schedule->values[step->output].store].buffer};
  if (!upload_constants(gpu, schedule, step, buffers + 3)) return false;

  const Extent result = result_extent(layer);
  Where places[] = {where(schedule, step->input, layer->input.channels), operand_place(schedule, step),
                    where(schedule, step->output, result.channels)};
  if (is_generated(step->tiling.kernel))
    places[0].origin -= layer->slide.pad_top * places[0].pitch + divide_up(layer->slide.pad_left, LANES);
  places[2].origin += step->start * places[2].plane;
  const int size[] = {result.height, result.width, tiles_across(layer), tile_count(layer, step->tiling)};
  float numbers[MAX_STEPS][2] = {0};
  static_assert(sizeof numbers == 16 * sizeof(float), "kernels.cl takes them as a float16");
  for (int i = 0; i < step->epilogue.count; i++)
    numbers[i][0] = step->epilogue.steps[i].a, numbers[i][1] = step->epilogue.steps[i].b;
  const void *vectors[] = {&places[0], &places[1], &places[2], size};
  int status = 0;
  for (uint32_t i = 0; i < 6 && !status; i++) status = gpu->cl.SetKernelArg(kernel, i, sizeof *buffers, &buffers[i]);
  for (uint32_t i = 0; i < 4 && !status; i++) status = gpu->cl.SetKernelArg(kernel, 6 + i, sizeof size, vectors[i]);
  if (!status) status = gpu->cl.SetKernelArg(kernel, 10, sizeof numbers, numbers);
  return gpu_did(gpu, "take a kernel's arguments", status);
}

static bool add_launch(Launches *launches, const Schedule *schedule, const Memory *memories, GpuStep *step,
                       const char *name) {
  Gpu *gpu = &launches->gpu;
  int status;
  void *kernel = gpu->cl.CreateKernel(launches->program, name, &status);
  if (!gpu_did(gpu, "create a kernel", status)) return false;
  Launch *launch = &launches->launches[launches->launch_count++];
  *launch = (Launch){step->node ? host_node(schedule->graph, step->node) : LAYOUT_CHANGE, kernel};
  size_t most;
  status = gpu->cl.GetKernelWorkGroupInfo(kernel, gpu->device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
  if (!gpu_did(gpu, "give a kernel's limits", status)) return false;
  limit_tiling(&step->tiling, most);

  const GpuTiling tiling = step->tiling;
  const int units = divide_up(step->layer.output.channels, filters_of_unit(tiling.kernel));
  launch->group[0] = tiling.across;
  launch->group[1] = tiling.group;
  launch->items[0] = launch->group[0] * divide_up(units, tiling.group);
  launch->items[1] = launch->group[1] * divide_up(tile_count(&step->layer, tiling), tiling.across);
  return set_arguments(gpu, schedule, memories, step, kernel);
}

static bool prepare_with(Launches *launches, Schedule *schedule, const char *cache, Memory *memories, Label *names) {
  Gpu *gpu = &launches->gpu;
  if (!create_stores(gpu, schedule, memories)) return false;
  char *source = write_source(schedule, names);
  if (!source) return gpu_fails(gpu, OUT_OF_HOST_MEMORY);
  launches->program = build_program(gpu, source, cache);
  free(source);
  for (int i = 0; i < schedule->step_count; i++)
    if (!launches->program || !add_launch(launches, schedule, memories, &schedule->steps[i], names[i].text))
      return false;
  for (const Transfer *from = schedule->transfers; launches->copy_count < schedule->transfer_count; from++)
    launches->copies[launches->copy_count++] =
        (Copy){from->tensor, memories[from->store].buffer, from->bytes, from->is_upload};
  return run_launches(launches, NULL);
}

bool prepare_launches(Launches *launches, Schedule *schedule, const char *cache) {
  launches->launches = calloc(schedule->step_count, sizeof(Launch));
  launches->copies = calloc(schedule->transfer_count + 1, sizeof(Copy));
  Memory *memories = calloc(schedule->store_count, sizeof *memories);
  Label *names = calloc(schedule->step_count, sizeof *names);
  const bool is_ready = launches->launches && launches->copies && memories && names
                            ? prepare_with(launches, schedule, cache, memories, names)
                            : gpu_fails(&launches->gpu, OUT_OF_HOST_MEMORY);
  free(memories);
  free(names);
  return is_ready;
}

void release_launches(Launches *launches) {
  const OpenCl *cl = &launches->gpu.cl;
  for (int i = 0; i < launches->launch_count; i++) cl->ReleaseKernel(launches->launches[i].kernel);
  if (launches->program) cl->ReleaseProgram(launches->program);
  close_gpu(&launches->gpu);
  free(launches->launches);
  free(launches->copies);
}

static int enqueue_copies(const Launches *launches, const Host *host, bool uploads) {
  const Gpu *gpu = &launches->gpu;
  int status = 0;
  for (const Copy *copy = launches->copies; host && !status && copy < launches->copies + launches->copy_count; copy++) {
    if (copy->is_upload != uploads) continue;
    void *data = host->locate(host->data, copy->tensor);
    status = uploads ? gpu->cl.EnqueueWriteBuffer(gpu->queue, copy->buffer, false, 0, copy->bytes, data, 0, NULL, NULL)
                     : gpu->cl.EnqueueReadBuffer(gpu->queue, copy->buffer, false, 0, copy->bytes, data, 0, NULL, NULL);
  }
  return status;
}

static double event_milliseconds(const OpenCl *cl, void *event) {
  uint64_t start, end;
  const bool is_timed = !cl->GetEventProfilingInfo(event, CL_COMMAND_START, sizeof start, &start, NULL) &&
                        !cl->GetEventProfilingInfo(event, CL_COMMAND_END, sizeof end, &end, NULL);
  return is_timed && end > start ? (double)(end - start) * 1e-6 : 0;
}

static void report_times(const Launches *launches, const Host *host, double total_ms) {
  for (const Launch *launch = launches->launches; launch < launches->launches + launches->launch_count; launch++) {
    const double milliseconds = event_milliseconds(&launches->gpu.cl, launch->event);
    host->timed(host->data, launch->node, milliseconds);
    total_ms -= milliseconds;
  }
  host->timed(host->data, WAITING, total_ms > 0 ? total_ms : 0);
}

// A kernel that fails while it runs may show it only in its event. Returns the first such error.
static int close_events(Launches *launches) {
  const OpenCl *cl = &launches->gpu.cl;
  int error = 0;
  for (Launch *launch = launches->launches; launch < launches->launches + launches->launch_count; launch++) {
    if (!launch->event) continue;
    int state = 0;
    cl->GetEventInfo(launch->event, CL_EVENT_STATUS, sizeof state, &state, NULL);
    if (!error && state < 0) error = state;
    cl->ReleaseEvent(launch->event);
    launch->event = NULL;
  }
  return error;
}

bool run_launches(Launches *launches, const Host *host) {
  Gpu *gpu = &launches->gpu;
  const bool is_timed = host && host->timed;
  const double start = is_timed ? now_milliseconds() : 0;
  int status = enqueue_copies(launches, host, true);
  for (int i = 0; i < launches->launch_count && !status; i++) {
    Launch *launch = &launches->launches[i];
    const bool is_watched = is_timed || !host || i == launches->launch_count - 1;
    status = gpu->cl.EnqueueNDRangeKernel(gpu->queue, launch->kernel, 2, NULL, launch->items, launch->group, 0, NULL,
                                          is_watched ? &launch->event : NULL);
    if (!status && i % LAUNCHES_PER_FLUSH == 1) status = gpu->cl.Flush(gpu->queue);
  }
  if (!status) status = enqueue_copies(launches, host, false);
  // Also after a failure, since what is queued still uses the host's memory.
  const int finished = gpu->cl.Finish(gpu->queue);
  if (is_timed && !status) report_times(launches, host, now_milliseconds() - start);
  const int faulted = close_events(launches);
  return gpu_did(gpu, "run the model", status ?: finished ?: faulted);
}
