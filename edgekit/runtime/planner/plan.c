#include "plan.h"

#include <stdlib.h>

#include "conversion.h"
#include "fusion.h"
#include "kernels.h"
#include "ops/steps.h"

// A shorter kernel is over before a spinning thread has joined in, and a shorter plan before a sleeping one has woken.
static const double LEAST_SHARED_KERNEL = 16000, LEAST_SHARED_PLAN = 300000;
enum { TASKS_PER_THREAD = 2 };

typedef struct {
  Plan *plan;
  Graph *graph;
  const Options *options;
  int threads, time;
  Buffer *buffers;
  Buffer **buffers_of;  // by tensor, the newest first
  Call **next_call;
} Builder;

static const Variant *patches_variant(const Builder *builder, const Tensor *tensor) {
  return tensor->type == TYPE_INT8 ? builder->options->int8 : builder->options->floats;
}

static Buffer *add_buffer(Builder *builder, int number, Layout layout) {
  const Tensor *tensor = &builder->graph->tensors[number];
  Buffer *buffer = POOL_ARRAY(&builder->graph->pool, Buffer, 1);
  if (!buffer) return NULL;
  *buffer = describe_buffer(tensor, layout, patches_variant(builder, tensor), builder->time);
  buffer->next = builder->buffers;
  buffer->next_of_tensor = builder->buffers_of[number];
  return builder->buffers = builder->buffers_of[number] = buffer;
}

static int binding_reads(const Binding *binding) {
  return binding->kernel->node ? read_count(binding->kernel->node) : 1;
}

static bool add_call(Builder *builder, Call call) {
  Plan *plan = builder->plan;
  const Kernel *middle = call.members[MIDDLE].kernel;
  call.is_shared =
      builder->threads > 1 && (call.chain || (middle->tasks > 1 && middle->tiling.cost >= LEAST_SHARED_KERNEL));
  plan->uses_threads |= call.is_shared;
  for (const Binding *member = call.members; member < call.members + CHAIN_LENGTH; member++) {
    if (!member->kernel) continue;
    for (int read = 0; read < binding_reads(member); read++)
      if (member->reads[read]) member->reads[read]->last_use = builder->time;
    if (member->output) member->output->last_use = builder->time;
    const size_t scratch = footprint((call.chain ? call.chain->scratch_offset : 0) + member->kernel->scratch_bytes);
    if (plan->scratch_bytes < scratch) plan->scratch_bytes = scratch;
  }
  builder->time++;
  Call *added = *builder->next_call = POOL_ARRAY(&builder->graph->pool, Call, 1);
  if (added) *added = call, builder->next_call = &added->next;
  return added;
}

static bool open_binding(Builder *builder, Binding *binding, Kernel *kernel) {
  binding->kernel = kernel;
  binding->reads = POOL_ARRAY(&builder->graph->pool, Buffer *, binding_reads(binding));
  binding->inputs = POOL_ARRAY(&builder->graph->pool, View, kernel->node ? kernel->node->input_count : 1);
  return binding->reads && binding->inputs;
}

static Kernel *keep_kernel(Builder *builder, Kernel kernel) {
  Kernel *kept = POOL_ARRAY(&builder->graph->pool, Kernel, 1);
  if (kept) *kept = kernel;
  return kept;
}

static bool add_conversion(Builder *builder, Kernel conversion, Buffer *from, Buffer *to) {
  Kernel *kernel = keep_kernel(builder, conversion);
  Call call = {.images = conversion.method->goes_by_image ? to->images : 1};
  if (!kernel || !open_binding(builder, &call.members[MIDDLE], kernel)) return false;
  call.members[MIDDLE].reads[0] = from;
  call.members[MIDDLE].output = to;
  return add_call(builder, call);
}

// Copies a channel-last buffer from the host's uint8 or to it, if the tensor is that.
static bool add_flip(Builder *builder, Buffer *own, bool is_inward) {
  if (!needs_flipping(own->tensor)) return true;
  Buffer *theirs = POOL_ARRAY(&builder->graph->pool, Buffer, 1);
  if (!theirs) return false;
  *theirs = (Buffer){own->tensor, .images = 1, .is_external = true};
  return add_conversion(builder, flipping_kernel(own->tensor), is_inward ? theirs : own, is_inward ? own : theirs);
}

// The tensor's buffer in this layout, with the calls that convert it if there is none yet. Null if memory runs out.
static Buffer *require(Builder *builder, int number, Layout layout) {
  Buffer *source = builder->buffers_of[number];
  for (Buffer *buffer = source; buffer; buffer = buffer->next_of_tensor)
    if (same_layout(buffer->layout, layout)) return buffer;
  if (is_patches(layout) && !(source = require(builder, number, CHANNEL_LAST))) return NULL;
  Buffer *buffer = add_buffer(builder, number, layout);
  if (!buffer) return NULL;
  if (!source) return add_flip(builder, buffer, true) ? buffer : NULL;
  const Tensor *tensor = buffer->tensor;
  const Kernel conversion = conversion_kernel(patches_variant(builder, tensor), tensor, source->layout, layout);
  return add_conversion(builder, conversion, source, buffer) ? buffer : NULL;
}

static bool hand_over(Builder *builder, int number) {
  Buffer *buffer = require(builder, number, CHANNEL_LAST);
  return buffer && add_flip(builder, buffer, false);
}

static bool bind_reads(Builder *builder, Binding *binding, Kernel *kernel, int first_read) {
  if (!open_binding(builder, binding, kernel)) return false;
  for (int read = first_read; read < read_count(kernel->node); read++) {
    const int tensor = tensor_read(kernel->node, read);
    if (tensor != NO_TENSOR && !(binding->reads[read] = require(builder, tensor, layout_read(kernel, read))))
      return false;
  }
  return true;
}

static int default_tasks(const Kernel *kernel) { return kernel->threads == 1 ? 1 : kernel->threads * TASKS_PER_THREAD; }

static bool prepare(Builder *builder, Kernel *kernel) {
  kernel->tasks = default_tasks(kernel);
  return !kernel->method->prepare || kernel->method->prepare(kernel, &builder->graph->pool);
}

// A method whose result is channel-last leaves its steps to a pass of their own.
static bool add_remaining_steps(Builder *builder, Binding binding) {
  const Kernel *kernel = binding.kernel;
  if (is_patches(kernel->tiling.result) || kernel->layer.step_count == kernel->node->step_count) return true;
  const Variant *variant = holds_int8(kernel_output(kernel)) ? builder->options->int8 : builder->options->fp32;
  Kernel steps = {kernel->graph, kernel->node, &REMAINING_STEPS, variant, kernel->layer, .threads = kernel->threads};
  steps.tasks = default_tasks(&steps);
  steps.tiling.cost = variant->lanes ? steps_cost(&steps, 0, vector_count(variant, kernel_output(kernel))) : 0;
  binding.kernel = keep_kernel(builder, steps);
  return binding.kernel && add_call(builder, (Call){.members[MIDDLE] = binding, .images = 1});
}

static bool add_kernels(Builder *builder, Kernel *const kernels[CHAIN_LENGTH], Chain *chain) {
  const Kernel *middle = kernels[MIDDLE];
  const bool goes_by_image = middle->method->goes_by_image || is_patches(middle->tiling.input);
  Call call = {.chain = chain, .images = goes_by_image ? kernel_input(middle)->dims[0] : 1};
  Binding *last = NULL;
  for (int member = 0; member < CHAIN_LENGTH; member++) {
    if (!kernels[member]) continue;
    if (!prepare(builder, kernels[member]) ||
        !bind_reads(builder, &call.members[member], kernels[member], last != NULL))
      return false;
    last = &call.members[member];
  }
  const int output = last->kernel->node->output;
  if (!(last->output = add_buffer(builder, output, last->kernel->tiling.result))) return false;
  share_memory(last->kernel, last->reads, last->output);
  return add_call(builder, call) && add_remaining_steps(builder, *last) &&
         (!builder->graph->tensors[output].is_output || hand_over(builder, output));
}

static int compare_costs(const void *left, const void *right) {
  const Tiling *a = left, *b = right;
  if (a->cost != b->cost) return a->cost < b->cost ? -1 : 1;
  return a->tile != b->tile ? (int)(a->tile - b->tile) : a->blocks - b->blocks;
}

static Tiling tuned_tiling(const Kernel *kernel, const Options *options) {
  const char *choice = tuned_choice(&options->tuning, kernel->variant, kernel->graph, kernel->node);
  if (!choice && !options->trial) return kernel->tiling;
  const Problem problem = problem_of(kernel);
  Tiling tilings[MAX_TILINGS];
  const int count = list_tilings(&problem, kernel->tiling.output, tilings);
  for (int i = 0; choice && i < count; i++)
    if (adopt_choice(&problem, choice, &tilings[i])) return tilings[i];
  qsort(tilings, (size_t)count, sizeof *tilings, compare_costs);
  return tilings[options->trial % count];
}

static void settle_kernels(Builder *builder) {
  Kernel *first = builder->plan->kernels, *end = first + builder->graph->node_count;
  double total = 0;
  for (Kernel *kernel = first; kernel < end; kernel++) {
    if (kernel->tiling.tile) kernel->tiling = tuned_tiling(kernel, builder->options);
    // The reference kernels have no estimates, and are slow.
    if (!kernel->variant->lanes) kernel->tiling.cost = LEAST_SHARED_PLAN;
    total += kernel->tiling.cost;
  }
  builder->threads = total < LEAST_SHARED_PLAN ? 1 : builder->options->threads;
  for (Kernel *kernel = first; kernel < end; kernel++)
    kernel->threads = kernel->tiling.cost < LEAST_SHARED_KERNEL ? 1 : builder->threads;
}

// A chain runs where its last member stood.
static bool add_calls(Builder *builder, bool *is_chained, Chain **chain_ending_at) {
  Kernel *kernels = builder->plan->kernels;
  for (int i = 0; i < builder->graph->node_count; i++) {
    Chain chain;
    if (!find_chain(kernels, i, is_chained, builder->threads, &chain)) continue;
    for (int member = 0; member < CHAIN_LENGTH; member++)
      if (chain.kernels[member]) is_chained[chain.kernels[member] - kernels] = true;
    Chain **kept = &chain_ending_at[(chain.kernels[PROJECTION] ?: chain.kernels[MIDDLE]) - kernels];
    if (!(*kept = POOL_ARRAY(&builder->graph->pool, Chain, 1))) return false;
    **kept = chain;
  }
  for (int i = 0; i < builder->graph->node_count; i++) {
    if (chain_ending_at[i] && !add_kernels(builder, chain_ending_at[i]->kernels, chain_ending_at[i])) return false;
    if (!is_chained[i] && !add_kernels(builder, (Kernel *[CHAIN_LENGTH]){[MIDDLE] = &kernels[i]}, NULL)) return false;
  }
  return true;
}

bool build_plan(Plan *plan, Graph *graph, const Options *options) {
  *plan = (Plan){graph};
  if (!fuse_for_cpu(graph, options, true) || !(plan->kernels = choose_kernels(graph, options))) return false;
  Pool pool = {0};
  Builder builder = {plan, graph, options, .buffers_of = POOL_ARRAY(&pool, Buffer *, graph->tensor_count),
                     .next_call = &plan->calls};
  bool *is_chained = POOL_ARRAY(&pool, bool, graph->node_count);
  Chain **chains = POOL_ARRAY(&pool, Chain *, graph->node_count);
  settle_kernels(&builder);
  const bool is_built = builder.buffers_of && is_chained && chains && add_calls(&builder, is_chained, chains) &&
                        place_buffers(builder.buffers, &plan->scratch_offset);
  pool_free(&pool);
  plan->arena_bytes = plan->scratch_offset + plan->scratch_bytes * builder.threads;
  return is_built;
}

void free_plan(Plan *plan) { free(plan->kernels); }

void describe_plan(const Plan *plan, Placed *placed) {
  // Of a source's several nodes, a convolution speaks for it, or else the first.
  for (const Kernel *kernel = plan->kernels + plan->graph->node_count; kernel-- > plan->kernels;) {
    Placed *entry = &placed[kernel->node->source];
    if (*entry->key.text) continue;
    *entry = (Placed){kernel->name};
    if (!kernel->tiling.tile) continue;
    entry->key = layer_key(kernel->variant->name, plan->graph, kernel->node);
    entry->tiling = tiling_name(&kernel->tiling);
  }
}
