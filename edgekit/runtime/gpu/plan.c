#include "plan.h"

#include "ops.h"
#include "planner/fusion.h"
#include "tiling.h"

static const char *kernel_name(const GpuStep *step) {
  static const char *const NAMES[] = {
      [GPU_DENSE] = "dense/opencl",       [GPU_DEPTHWISE] = "depthwise/opencl",
      [GPU_MAX_POOL] = "max-pool/opencl", [GPU_AVERAGE_POOL] = "average-pool/opencl",
      [GPU_BILINEAR] = "resize/opencl",   [GPU_MEAN] = "mean/opencl",
      [GPU_MATRIX] = "fc/opencl",         [GPU_SPARSE_MATRIX] = "sparse-fc/opencl",
      [GPU_SOFTMAX] = "softmax/opencl",   [GPU_KERNEL_COUNT] = NULL,
  };
  if (step->node->kind == OP_elementwise) return "elementwise/opencl";
  if (step->tiling.kernel != GPU_SPARSE) return NAMES[step->tiling.kernel] ?: "copy/opencl";
  if (tap_count(step->layer.slide) == 1) return "conv1x1/opencl";
  const bool has_patterns = step->statistics.loops.taps[MAX_SIDE] && step->node->statistics->four_tap_share > 0.5;
  return has_patterns ? "pattern3x3/opencl" : "unstructured/opencl";
}

static void describe(const Schedule *schedule, const Gpu *gpu, const Options *options, Placed *placed) {
  const Graph *graph = schedule->graph;
  // For the nodes that have no step.
  for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    placed[node->source] = (Placed){node->kind == OP_reshape ? "reshape/opencl" : "view/opencl"};
  for (const GpuStep *step = schedule->steps; step < schedule->steps + schedule->step_count; step++) {
    if (!step->node) continue;
    Placed *entry = &placed[step->node->source];
    // Of a source's several nodes, a convolution speaks for it.
    if (*entry->key.text) continue;
    entry->kernel = kernel_name(step);
    if (!is_generated(step->tiling.kernel)) continue;
    entry->key = gpu_layer_key(gpu, options, graph, step->node);
    entry->tiling = gpu_tiling_name(step->tiling);
  }
}

static bool compile(Launches *launches, const Graph *graph, const Options *options, bool with_clock, bool avoids_images,
                    Placed *placed) {
  Gpu *gpu = &launches->gpu;
  if (!open_gpu(gpu, &options->gpu, with_clock)) return false;
  if (avoids_images) gpu->reads_images = false;
  Schedule schedule;
  const bool is_ready = make_schedule(&schedule, graph, gpu, options)
                            ? prepare_launches(launches, &schedule, options->gpu.cache)
                            : gpu_fails(gpu, OUT_OF_HOST_MEMORY);
  if (is_ready) describe(&schedule, gpu, options, placed);
  free_schedule(&schedule);
  return is_ready;
}

bool build_gpu_plan(Launches *launches, Graph *graph, const Options *options, bool with_clock, Placed *placed) {
  if (!fuse_for_gpu(graph, has_gpu_steps)) return gpu_fails(&launches->gpu, OUT_OF_HOST_MEMORY);
  for (int i = 0; i < graph->node_count; i++)
    if (!runs_on_gpu(graph, &graph->nodes[i])) return gpu_fails(&launches->gpu, "a fused layer has no GPU kernel");
  if (compile(launches, graph, options, with_clock, false, placed)) return true;
  if (!launches->gpu.reads_images || options->gpu.reading != READ_AS_SUITS) return false;
  release_launches(launches);
  *launches = (Launches){0};
  return compile(launches, graph, options, with_clock, true, placed);
}
