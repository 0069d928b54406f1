#include "spelling.h"

#include "ops/function.h"

enum { MOST_NODES = 12, MOST_OPEN = 2 * MOST_NODES, NEAR_PROBES = 128, FAR_PROBES = 24 };

// It allows for constants that were rounded to float32, and for no more.
static const double TOLERANCE = 1e-6;

typedef struct {
  Node *nodes[MOST_NODES];  // the last one first
  int count;
  int input;
  int parameter;  // a constant with a value for each channel, or NO_TENSOR
} Spelling;

// The tensors that the nodes so far read and do not make, and how often they read each.
typedef struct {
  int tensors[MOST_OPEN], reads[MOST_OPEN], count;
} Frontier;

static double value_of(const Spelling *spelling, const double *values, int tensor, double x, double parameter) {
  for (int i = 0; i < spelling->count; i++)
    if (spelling->nodes[i]->output == tensor) return values[i];
  return tensor == spelling->input ? x : parameter;
}

static double evaluate(const Spelling *spelling, double x, double parameter) {
  double values[MOST_NODES] = {0};
  for (int i = spelling->count - 1; i >= 0; i--) {
    const Node *node = spelling->nodes[i];
    double value = value_of(spelling, values, node->inputs[0], x, parameter);
    for (const Step *step = node->steps; step < node->steps + node->step_count; step++)
      value = plain_step(step, value, has_operand(step) ? value_of(spelling, values, step->operand, x, parameter) : 0);
    values[i] = value;
  }
  return values[0];
}

static bool agrees_at(const Spelling *spelling, const Function *function, double x, double parameter) {
  const double expected = function->reference(x, parameter, 0);
  return fabs(evaluate(spelling, x, parameter) - expected) <= TOLERANCE * max_double(1, fabs(expected));
}

// Activations bend between -8 and 8. Beyond that, a clamp of the spelling's own would show.
static bool agrees(const Spelling *spelling, const Function *function, double parameter) {
  double far = 8;
  for (int i = 0; i < NEAR_PROBES / 2 + FAR_PROBES; i++) {
    const double x = i < NEAR_PROBES / 2 ? (i + 0.7) * 16 / NEAR_PROBES : (far *= 8);
    if (!agrees_at(spelling, function, -x, parameter) || !agrees_at(spelling, function, x, parameter)) return false;
  }
  return true;
}

static bool recognise(const Graph *graph, const Spelling *spelling, Step *step) {
  for (FunctionId id = 0; id < FUNCTION_COUNT; id++) {
    const Function *function = &FUNCTIONS[id];
    if (function->role != ACTIVATION) continue;
    if (spelling->parameter == NO_TENSOR) {
      // A parameter is the slope below zero.
      *step = (Step){id, (float)-evaluate(spelling, -1, 0)};
      if (agrees(spelling, function, step->a)) return true;
    } else if (agrees(spelling, function, 0.25) && agrees(spelling, function, -1.5) && agrees(spelling, function, 3)) {
      const Broadcast broadcast =
          broadcast_of(&graph->tensors[spelling->parameter], output_of(graph, spelling->nodes[0]));
      *step = (Step){id, .broadcast = broadcast, .operand = spelling->parameter};
      return true;
    }
  }
  return false;
}

static bool note_read(const Graph *graph, Spelling *spelling, Frontier *frontier, int tensor) {
  if (graph->tensors[tensor].constant) {
    if (spelling->parameter == NO_TENSOR) spelling->parameter = tensor;
    return spelling->parameter == tensor;
  }
  int place = 0;
  while (place < frontier->count && frontier->tensors[place] != tensor) place++;
  if (place == MOST_OPEN || !same_shape(&graph->tensors[tensor], output_of(graph, spelling->nodes[0]))) return false;
  if (place == frontier->count) frontier->tensors[frontier->count++] = tensor, frontier->reads[place] = 0;
  frontier->reads[place]++;
  return true;
}

static bool take_in(const Graph *graph, Spelling *spelling, Frontier *frontier, Node *node) {
  if (!node || node->kind != OP_elementwise || spelling->count == MOST_NODES) return false;
  spelling->nodes[spelling->count++] = node;
  for (int read = 0; read < read_count(node); read++)
    if (tensor_read(node, read) != NO_TENSOR && !note_read(graph, spelling, frontier, tensor_read(node, read)))
      return false;
  return frontier->count > 0;
}

// Takes the latest tensor off the frontier. Returns its producer, or null if something else needs the tensor too.
static Node *next_producer(const Graph *graph, Frontier *frontier) {
  int latest = 0;
  for (int i = 1; i < frontier->count; i++)
    if (graph->tensors[frontier->tensors[i]].producer > graph->tensors[frontier->tensors[latest]].producer) latest = i;
  const int tensor = frontier->tensors[latest];
  if (graph->tensors[tensor].is_output || graph->tensors[tensor].reads != frontier->reads[latest]) return NULL;
  frontier->count--;
  frontier->tensors[latest] = frontier->tensors[frontier->count];
  frontier->reads[latest] = frontier->reads[frontier->count];
  return producer_of(graph, tensor);
}

static bool tabulate(Graph *graph, const Spelling *spelling, const Variant *variant, Step *step) {
  Table *table = POOL_ARRAY(&graph->pool, Table, 1);
  if (!table) return false;
  for (int i = 0; variant && i < TABLE_LENGTH; i++) table->values[i] = (int8_t)evaluate(spelling, i + INT8_MIN, 0);
  if (variant && variant->lanes) variant->pack_table(table);
  *step = (Step){FUNCTION_identity, .of_x = graph->tensors[spelling->input].quantisation,
                 .of_result = output_of(graph, spelling->nodes[0])->quantisation, .table = table,
                 .host_ops = spelling->count};
  for (int i = 0; i < spelling->count; i++)
    step->has_hard_swish |= spelling->nodes[i]->steps->function == FUNCTION_hard_swish;
  return true;
}

static bool name_longest(Graph *graph, Node *last, const Variant *int8) {
  const bool as_int8 = holds_int8(output_of(graph, last));
  Spelling spelling = {.parameter = NO_TENSOR}, longest = {0};
  Frontier frontier = {0};
  Step step, named = {0};
  for (Node *node = last; take_in(graph, &spelling, &frontier, node); node = next_producer(graph, &frontier)) {
    spelling.input = frontier.tensors[0];
    if (frontier.count > 1) continue;
    if (as_int8 && spelling.parameter == NO_TENSOR && (spelling.count > 1 || last->steps->function != FUNCTION_clamp))
      longest = spelling;
    if (!as_int8 && spelling.count > 1 && recognise(graph, &spelling, &step)) longest = spelling, named = step;
  }
  if (!longest.count) return true;
  if (as_int8 && !tabulate(graph, &longest, int8, &named)) return false;
  for (int i = 1; i < longest.count; i++) remove_node(graph, longest.nodes[i], last);
  last->inputs[0] = longest.input;
  last->steps[0] = named;
  last->step_count = 1;
  return true;
}

bool name_activations(Graph *graph, const Variant *int8) {
  for (Node *node = graph->nodes + graph->node_count; node-- > graph->nodes;)
    if (node->kind == OP_elementwise && node->output != NO_TENSOR && !name_longest(graph, node, int8)) return false;
  index_graph(graph);
  return true;
}
