// Element-wise nodes. A function in ops/functions/ that names its operator and has no options needs nothing here.
#include "ops/function.h"
#include "reader.h"

// Operators that are one of the functions with fixed arguments.
static const struct {
  int code;
  Step step;
} SPECIAL_CASES[] = {
    {LITERT_RELU, {FUNCTION_clamp, 0, INFINITY}},   {LITERT_RELU6, {FUNCTION_clamp, 0, 6}},
    {LITERT_RELU_N1_TO_1, {FUNCTION_clamp, -1, 1}}, {LITERT_RELU_0_TO_1, {FUNCTION_clamp, 0, 1}},
    {LITERT_NEG, {FUNCTION_multiply, -1}},          {LITERT_LEAKY_RELU, {FUNCTION_leaky_relu}},
    {LITERT_PRELU, {FUNCTION_leaky_relu}},
};

static bool find_step(int code, Step *step) {
  for (size_t i = 0; i < sizeof SPECIAL_CASES / sizeof *SPECIAL_CASES; i++)
    if (SPECIAL_CASES[i].code == code) return *step = SPECIAL_CASES[i].step, true;
  for (FunctionId id = 0; id < FUNCTION_COUNT; id++)
    if (FUNCTIONS[id].code == code) return *step = (Step){id}, true;
  return false;
}

bool is_elementwise(int code) { return code >= 0 && find_step(code, &(Step){0}); }

// The input is the one of the two that has the output's shape and is no constant, if either is.
static void read_operand(const Reader *reader, Node *node, Step *step) {
  const Tensor *tensors = reader->graph->tensors, *output = output_of(reader->graph, node);
  int first = node->inputs[0], second = read_tensor(reader, host_input(reader, 1));
  const bool first_suits = same_shape(&tensors[first], output) && !tensors[first].constant;
  if (!first_suits && same_shape(&tensors[second], output) && swap_operands(step))
    first = second, second = node->inputs[0];
  const Tensor *operand = &tensors[second];
  node->inputs[0] = first;
  step->of_x = tensors[first].quantisation;
  step->of_operand = operand->quantisation;
  if (operand->constant && operand->type == output->type && element_count(operand) == 1) {
    step->a = (float)real_at(operand, operand->constant, 0);
    return;
  }
  step->operand = second;
  step->broadcast = broadcast_of(operand, output);
}

static void set_scales(const Reader *reader, const Node *node, Step *step) {
  step->of_x = input_of(reader->graph, node)->quantisation;
  step->of_result = output_of(reader->graph, node)->quantisation;
}

// From int8 to int8, it is an element-wise node.
const char *read_quantise(const Reader *reader, Node node) {
  if (holds_int8(input_of(reader->graph, &node)) && holds_int8(output_of(reader->graph, &node))) {
    node.kind = OP_elementwise;
    append_step(&node, (Step){FUNCTION_identity});
    set_scales(reader, &node, node.steps);
  }
  return add_node(reader->graph, node);
}

const char *read_elementwise(const Reader *reader, Node node) {
  const int code = reader->host->code;
  const void *options = reader->host->options;
  Step step = {0};
  find_step(code, &step);
  set_scales(reader, &node, &step);
  node.padding = -INFINITY;
  if (step.function == FUNCTION_clamp) {
    if (!same_quantisation(step.of_x, step.of_result))
      append_step(&node, (Step){FUNCTION_identity, .of_x = step.of_x, .of_result = step.of_result});
    append_clamp(reader, &node, (Range){step.a, step.b});
    return add_node(reader->graph, node);
  }
  if (code == LITERT_LEAKY_RELU && !options) return NO_OPTIONS;
  if (code == LITERT_LEAKY_RELU) step.a = ((const LiteLeakyReluOptions *)options)->slope;
  if (code == LITERT_GELU && options && ((const LiteGeluOptions *)options)->is_approximate)
    step.function = FUNCTION_gelu_tanh;
  if (reader->host->inputs->size > 1) read_operand(reader, &node, &step);
  // LiteRT compares stored values, which means nothing unless all have one scale.
  const bool compares = step.function == FUNCTION_maximum || step.function == FUNCTION_minimum;
  if (compares && !(same_quantisation(step.of_x, step.of_operand) && same_quantisation(step.of_x, step.of_result)))
    return "it changes the int8 scale";
  append_step(&node, step);
  const bool has_activation =
      options && (code == LITERT_ADD || code == LITERT_SUB || code == LITERT_MUL || code == LITERT_DIV);
  return add_with_activation(reader, node, has_activation ? ((const LiteArithmeticOptions *)options)->activation : 0);
}
