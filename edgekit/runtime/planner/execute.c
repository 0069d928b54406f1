#include "execute.h"

#include <string.h>

#include "clock.h"

typedef struct {
  const Plan *plan;
  char *arena;
  const Host *host;
  const Call *call;
  Operands operands[CHAIN_LENGTH];
  int *next_rows;  // of a chain, by thread
  double *shares;  // of a chain's members in the calling thread's time, or null
} Job;

static View locate(const Job *job, const Buffer *buffer, int image) {
  if (!buffer) return (View){0};
  const Buffer *root = buffer->parent ?: buffer;
  char *data = !root->is_external       ? job->arena + root->offset
               : root->tensor->constant ? (char *)root->tensor->constant
                                        : job->host->locate(job->host->data, root->tensor->id);
  if (buffer->parent) data += buffer->offset;
  if (buffer->images > 1) data += image * (is_patches(buffer->layout) ? root : buffer)->image_bytes;
  return (View){data, (ptrdiff_t)buffer->plane};
}

static void bind(const Job *job, const Binding *binding, int image, Operands *operands) {
  const Kernel *kernel = binding->kernel;
  const int inputs = kernel->node ? kernel->node->input_count : 1, steps = kernel->node ? kernel->node->step_count : 0;
  for (int i = 0; i < inputs; i++) binding->inputs[i] = locate(job, binding->reads[i], image);
  operands->inputs = binding->inputs;
  operands->input = binding->inputs[0];
  // A mean's output need not have the rank of an image.
  operands->output = locate(job, binding->output, is_patches(kernel->tiling.result) ? image : 0);
  if (image && !is_patches(kernel->tiling.result))
    operands->output.data += binding->output->image_bytes * binding->output->images / job->call->images * image;
  for (int i = 0; i < steps; i++) {
    const Buffer *operand = binding->reads[inputs + i];
    operands->steps[i] = locate(job, operand, image);
    if (operand && side_from_end(operand->tensor, 0) == 1) operands->steps[i].plane = 0;
  }
}

static void run_task(const void *argument, int task, int worker) {
  const Job *job = argument;
  char *scratch = job->arena + job->plan->scratch_offset + worker * job->plan->scratch_bytes;
  const Kernel *kernel = job->call->members[MIDDLE].kernel;
  if (job->call->chain)
    run_chain(job->call->chain, job->operands, task, &job->next_rows[worker], scratch, worker ? NULL : job->shares);
  else kernel->method->run(kernel, &job->operands[MIDDLE], task, scratch);
}

static void run_call(Job *job, Workers *workers) {
  const Call *call = job->call;
  const int tasks = call->chain ? call->chain->tasks : call->members[MIDDLE].kernel->tasks;
  for (int image = 0; image < call->images; image++) {
    for (int member = 0; member < CHAIN_LENGTH; member++)
      if (call->members[member].kernel) bind(job, &call->members[member], image, &job->operands[member]);
    if (call->chain) memset(job->next_rows, 0, workers_count(workers) * sizeof(int));
    if (call->is_shared) workers_run(workers, run_task, job, tasks);
    else
      for (int task = 0; task < tasks; task++) run_task(job, task, 0);
  }
}

static void run_timed_call(Job *job, Workers *workers) {
  double shares[CHAIN_LENGTH] = {[MIDDLE] = 1e-9};
  job->shares = shares;
  const double start = now_milliseconds();
  run_call(job, workers);
  const double scale = (now_milliseconds() - start) / (shares[EXPANSION] + shares[MIDDLE] + shares[PROJECTION]);
  job->shares = NULL;
  for (int member = 0; member < CHAIN_LENGTH; member++) {
    const Kernel *kernel = job->call->members[member].kernel;
    if (!kernel) continue;
    const int node = kernel->node ? host_node(kernel->graph, kernel->node) : LAYOUT_CHANGE;
    job->host->timed(job->host->data, node, shares[member] * scale);
  }
}

bool execute_plan(const Plan *plan, char *arena, Workers *workers, const Host *host, char fault[FAULT_BYTES]) {
  int next_rows[MAX_THREADS];
  Job job = {plan, arena, host, .operands[MIDDLE].error = fault, .next_rows = next_rows};
  *fault = '\0';
  if (plan->uses_threads) workers_begin(workers);
  for (job.call = plan->calls; job.call && !*fault; job.call = job.call->next)
    (host->timed ? run_timed_call : run_call)(&job, workers);
  if (plan->uses_threads) workers_end(workers);
  return !*fault;
}
