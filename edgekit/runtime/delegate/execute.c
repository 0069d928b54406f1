#include "execute.h"

#include "../clock.h"
#include "../kernels/channel_last.h"
#include "../kernels/reference.h"

typedef struct {
  const Plan *plan;
  const Step *step;
  const float *input, *addend;
  float *output;
} Job;

static float *locate(const Plan *plan, const LiteContext *context, int index, int image) {
  if (index == NO_BUFFER) return NULL;
  const Buffer *buffer = &plan->buffers[index];
  if (!buffer->is_external) return plan->arena + buffer->offset;
  return (float *)context->tensors[buffer->tensor].data + image * extent_size(buffer->extent);
}

static void run_task(const void *argument, int task, int worker) {
  const Job *job = argument;
  const Plan *plan = job->plan;
  const Step *step = job->step;
  const Buffer *input = &plan->buffers[step->input], *output = &plan->buffers[step->output];
  switch (step->kind) {
    case STEP_VECTOR_CONV:
      plan->variant->run_task(step->packed, job->input, job->addend, job->output,
                              plan->arena + plan->scratch_offset + worker * plan->scratch_floats, task);
      break;
    case STEP_REFERENCE_CONV:
      reference_conv_row(&step->layer.conv, &step->filters, job->input, job->addend, job->output, task);
      break;
    case STEP_MAX_POOL: max_pool_row(&step->layer.pool, job->input, job->output, task); break;
    case STEP_ADD_AND_CLAMP:
      add_and_clamp_row(output->extent, step->layer.range, job->input, job->addend, job->output, task);
      break;
    case STEP_TO_PATCHES: to_patches_row(output->layout, output->extent, job->input, job->output, task); break;
    case STEP_FROM_PATCHES: from_patches_row(input->layout, input->extent, job->input, job->output, task); break;
  }
}

// Runs one image through every step. False if the batch holds no such image.
static bool execute_image(const Plan *plan, const LiteContext *context, Workers *workers,
                          const EdgekitObserver *observer, int image) {
  bool ran_any = false;
  for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
    // Unconnected branches of one partition may differ in batch size.
    if (image >= plan->buffers[step->output].batch) continue;
    const Job job = {plan, step, locate(plan, context, step->input, image), locate(plan, context, step->addend, image),
                     locate(plan, context, step->output, image)};
    const double start = observer->timed ? now_milliseconds() : 0;
    workers_run(workers, run_task, &job, step->tasks);
    if (observer->timed) observer->timed(observer->data, context, step->node, now_milliseconds() - start);
    ran_any = true;
  }
  return ran_any;
}

void execute_plan(const Plan *plan, const LiteContext *context, Workers *workers, const EdgekitObserver *observer) {
  workers_begin(workers);
  for (int image = 0; execute_image(plan, context, workers, observer, image);) image++;
  workers_end(workers);
}
