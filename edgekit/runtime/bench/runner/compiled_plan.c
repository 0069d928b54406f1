#include "compiled_plan.h"

#include <string.h>

#include "compiled_api.h"
#include "output.h"

static const char GPU[] = "gpu", XNNPACK[] = "xnnpack", BUILT_IN[] = "litert";

typedef struct {
  const char *source;
  int node;
  const LiteInts *replaced;
} Step;

static Step *steps;
static int step_count;
static const LiteContext *main_subgraph;

static const char *source_of_delegate(const char *name) {
  if (name && (!strcmp(name, "LITERT_CL") || !strcmp(name, "LITERT_WEBGPU"))) return GPU;
  if (name && !strcmp(name, "TfLiteXNNPackDelegate")) return XNNPACK;
  fail("LiteRT gave ops to a delegate that edgekit does not know: %s", name ? name : "it has no name");
}

// LiteRT offers the main subgraph first.
static LiteStatus read_plan(LiteContext *context, LiteDelegate *) {
  if (!main_subgraph) main_subgraph = context;
  if (context != main_subgraph) return LITERT_OK;
  LiteInts *order;
  if (context->get_execution_plan(context, &order) != LITERT_OK) return LITERT_ERROR;
  steps = resize(steps, (size_t)order->size * sizeof *steps);
  for (step_count = 0; step_count < order->size; step_count++) {
    Step *step = &steps[step_count];
    *step = (Step){BUILT_IN, order->data[step_count]};
    LiteNode *node;
    LiteRegistration *registration;
    if (context->get_node(context, step->node, &node, &registration) != LITERT_OK) return LITERT_ERROR;
    if (registration->builtin_code != LITERT_DELEGATE) continue;
    step->source = source_of_delegate(registration->custom_name);
    step->replaced = ((const LitePartition *)node->options)->nodes;
  }
  return LITERT_OK;
}

static int get_name(void *, const char **name) {
  *name = "edgekit's probe";
  return 0;
}

static int get_hardware(void *, int *hardware) {
  *hardware = HARDWARE_CPU;
  return 0;
}

static void keep(void *) {}

static int create_probe(void *, void *, void *, void *, void **wrapper) {
  static LiteDelegate probe = {.prepare = read_plan, .flags = LITERT_ALLOW_DYNAMIC_TENSORS};
  main_subgraph = NULL;
  return litert.WrapDelegate(&probe, keep, wrapper);
}

void watch_plans(void *environment) {
  void *accelerator;
  MUST(CreateAccelerator, &accelerator);
  MUST(SetAcceleratorGetName, accelerator, get_name);
  MUST(SetAcceleratorGetHardwareSupport, accelerator, get_hardware);
  MUST(SetDelegateFunction, accelerator, create_probe);
  MUST(RegisterAccelerator, environment, accelerator, NULL, keep);
}

bool plan_uses_gpu(void) {
  for (int i = 0; i < step_count; i++)
    if (steps[i].source == GPU) return true;
  return false;
}

bool is_built_in(int node) {
  for (int i = 0; i < step_count; i++)
    if (steps[i].node == node) return steps[i].source == BUILT_IN;
  return false;
}

void print_plan(void) {
  fputc('[', replies);
  for (const Step *step = steps; step < steps + step_count; step++) {
    fprintf(replies, "%s{\"source\": \"%s\", \"nodes\": [", step > steps ? ", " : "", step->source);
    const int *nodes = step->replaced ? step->replaced->data : &step->node;
    const int count = step->replaced ? step->replaced->size : 1;
    for (int i = 0; i < count; i++) fprintf(replies, "%s%d", i ? ", " : "", nodes[i]);
    fprintf(replies, "]}");
  }
  fputc(']', replies);
}
