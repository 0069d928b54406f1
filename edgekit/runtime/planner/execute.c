#include "execute.h"

#include "clock.h"
#include "ops/reference.h"

typedef struct {
  const Plan *plan;
  char *arena;
  const Step *step;
  Tensors tensors;
} Job;

static void *locate(const Plan *plan, char *arena, const LiteContext *context, int index, int image) {
  if (index == NO_BUFFER) return NULL;
  const Buffer *buffer = &plan->buffers[index];
  if (!buffer->is_external) return arena + buffer->offset;
  return (char *)context->tensors[buffer->tensor].data + image * buffer->bytes;
}

static void run_task(const void *argument, int task, int worker) {
  const Job *job = argument;
  const Plan *plan = job->plan;
  const Step *step = job->step;
  const Variant *variant = step->variant;
  const Buffer *from = &plan->buffers[step->input], *to = &plan->buffers[step->output];
  Tensors tensors = job->tensors;
  tensors.scratch = job->arena + plan->scratch_offset + worker * plan->scratch_bytes;
  switch (step->kind) {
    case STEP_CONVOLVE: variant->convolve(step->packed, tensors, task); break;
    case STEP_CHANNELWISE: variant->run_channelwise(step->packed, tensors, task); break;
    case STEP_TO_PATCHES: variant->to_patches(to->layout, to->extent, tensors.input, tensors.result, task); break;
    case STEP_FROM_PATCHES: variant->from_patches(from->layout, to->extent, tensors.input, tensors.result, task); break;
    case STEP_REFERENCE:
      reference_row(&step->layer, &step->weights, tensors.input, tensors.residual, tensors.result, task);
      break;
  }
}

// PackedRows one image through every step. False if the batch holds no such image.
static bool execute_image(const Plan *plan, char *arena, const LiteContext *context, Workers *workers,
                          const EdgekitObserver *observer, int image) {
  bool ran_any = false;
  for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
    // Unconnected branches of one partition may differ in batch size.
    if (image >= plan->buffers[step->output].batch) continue;
    const Job job = {
        plan,
        arena,
        step,
        {locate(plan, arena, context, step->input, image), locate(plan, arena, context, step->residual, image),
         locate(plan, arena, context, step->output, image)}};
    const double start = observer->timed ? now_milliseconds() : 0;
    workers_run(workers, run_task, &job, step->tasks);
    if (observer->timed) observer->timed(observer->data, context, step->node, now_milliseconds() - start);
    ran_any = true;
  }
  return ran_any;
}

void execute_plan(const Plan *plan, char *arena, const LiteContext *context, Workers *workers,
                  const EdgekitObserver *observer) {
  workers_begin(workers);
  for (int image = 0; execute_image(plan, arena, context, workers, observer, image);) image++;
  workers_end(workers);
}
