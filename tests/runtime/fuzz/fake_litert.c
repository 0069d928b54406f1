#include "fake_litert.h"

#include "harness.h"

enum { MOST_BYTES_TO_RUN = 1 << 13 };

void *allocate(Model *model, size_t bytes) {
  REQUIRE(model->allocation_count < MOST_ALLOCATIONS);
  return model->allocations[model->allocation_count++] = calloc(bytes, 1);
}

LiteInts *make_ints(Model *model, int count, const int *values) {
  LiteInts *ints = allocate(model, sizeof *ints + count * sizeof(int));
  ints->size = count;
  if (values) memcpy(ints->data, values, count * sizeof(int));
  return ints;
}

int add_fake_tensor(Model *model, int type, int rank, const int *dims) {
  REQUIRE(model->context.tensor_count < MOST_TENSORS);
  model->tensors[model->context.tensor_count] = (LiteTensor){type, .dims = make_ints(model, rank, dims)};
  return (int)model->context.tensor_count++;
}

void add_fake_node(Model *model, int builtin_code, LiteInts *inputs, int output, void *options) {
  REQUIRE(model->node_count < MOST_NODES);
  model->nodes[model->node_count++] =
      (FakeNode){{inputs, make_ints(model, 1, &output), .options = options}, {.builtin_code = builtin_code}};
}

static LiteStatus get_execution_plan(LiteContext *context, LiteInts **order) {
  Model *model = (Model *)context;
  *order = make_ints(model, model->node_count, NULL);
  for (int i = 0; i < model->node_count; i++) (*order)->data[i] = i;
  return LITERT_OK;
}

static LiteStatus get_node(LiteContext *context, int index, LiteNode **node, LiteRegistration **registration) {
  FakeNode *found = &((Model *)context)->nodes[index];
  *node = &found->node;
  *registration = &found->registration;
  return LITERT_OK;
}

static void add_once(LiteInts *ints, int value) {
  if (value != LITERT_NO_TENSOR && !lite_ints_contain(ints, value)) ints->data[ints->size++] = value;
}

// A tensor that no node reads is an output of the model.
static bool is_needed_outside(const Model *model, int tensor, int end) {
  int last_reader = -1;
  for (int i = 0; i < model->node_count; i++)
    if (lite_ints_contain(model->nodes[i].node.inputs, tensor)) last_reader = i;
  return last_reader < 0 || last_reader >= end;
}

static LiteInts *empty_list(Model *model) {
  LiteInts *list = make_ints(model, MOST_TENSORS, NULL);
  list->size = 0;
  return list;
}

static LitePartition partition_of(Model *model, int first, int end) {
  const LitePartition partition = {NULL, empty_list(model), empty_list(model), empty_list(model)};
  LiteInts *made = empty_list(model);
  for (int i = first; i < end; i++) {
    const LiteNode *node = &model->nodes[i].node;
    add_once(partition.nodes, i);
    for (int j = 0; j < node->inputs->size; j++)
      if (!lite_ints_contain(made, node->inputs->data[j])) add_once(partition.inputs, node->inputs->data[j]);
    add_once(made, node->outputs->data[0]);
    if (is_needed_outside(model, node->outputs->data[0], end)) add_once(partition.outputs, node->outputs->data[0]);
  }
  return partition;
}

static LiteStatus preview_partitions(LiteContext *context, const LiteInts *nodes, LitePartition **found, int *count) {
  Model *model = (Model *)context;
  *found = model->previews;
  *count = 0;
  for (int first = 0, end; first < model->node_count; first = end + 1) {
    for (end = first; lite_ints_contain(nodes, end);) end++;
    if (end > first) model->previews[(*count)++] = partition_of(model, first, end);
  }
  return LITERT_OK;
}

static LiteStatus replace_nodes(LiteContext *context, LiteRegistration registration, const LiteInts *nodes,
                                LiteDelegate *delegate) {
  Model *model = (Model *)context;
  LitePartition *partitions;
  int count;
  preview_partitions(context, nodes, &partitions, &count);
  for (LitePartition *partition = partitions; partition < partitions + count; partition++) {
    partition->delegate = delegate;
    void *user_data = registration.init(context, (const char *)partition, 0);
    model->replacements[model->replacement_count++] =
        (FakeNode){{partition->inputs, partition->outputs, .user_data = user_data}, registration};
  }
  return LITERT_OK;
}

static void ignore_error(LiteContext *, const char *, ...) {}

void open_model(Model *model) {
  *model = (Model){{.get_execution_plan = get_execution_plan,
                    .tensors = model->tensors,
                    .report_error = ignore_error,
                    .get_node = get_node,
                    .replace_nodes = replace_nodes,
                    .preview_partitions = preview_partitions}};
}

void close_model(Model *model) {
  for (FakeNode *each = model->replacements; each < model->replacements + model->replacement_count; each++)
    each->registration.free(&model->context, each->node.user_data);
  for (int i = 0; i < model->allocation_count; i++) free(model->allocations[i]);
}

// False if it is too large to run.
static bool size_activation(Model *model, LiteTensor *tensor) {
  tensor->bytes = tensor->type == LITERT_INT8 || tensor->type == LITERT_UINT8 ? 1 : 4;
  for (int axis = 0; axis < tensor->dims->size; axis++)
    if (__builtin_mul_overflow(tensor->bytes, tensor->dims->data[axis], &tensor->bytes)) tensor->bytes = 0;
  if (tensor->bytes > MOST_BYTES_TO_RUN) return false;
  tensor->data = allocate(model, tensor->bytes);
  return true;
}

void delegate_and_run(Model *model, LiteDelegate *delegate) {
  LiteContext *context = &model->context;
  bool runs = true;
  for (LiteTensor *tensor = model->tensors; tensor < model->tensors + context->tensor_count; tensor++)
    if (tensor->allocation != LITERT_CONSTANT) runs &= size_activation(model, tensor);
  if (delegate->prepare(context, delegate) != LITERT_OK) return;
  for (FakeNode *each = model->replacements; each < model->replacements + model->replacement_count; each++)
    if (each->registration.prepare(context, &each->node) == LITERT_OK && runs)
      each->registration.invoke(context, &each->node);
}
