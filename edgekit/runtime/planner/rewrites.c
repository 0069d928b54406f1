#include "rewrites.h"

#include <string.h>

#include "cpu/matrix.h"
#include "graph/layer.h"

static bool can_fold(const Graph *graph, const Node *pad, const Node *reader) {
  if (reader->kind != OP_convolution && reader->kind != OP_depthwise && reader->kind != OP_max_pool) return false;
  const Tensor *before = input_of(graph, pad), *after = output_of(graph, pad);
  if (before->dims[0] != after->dims[0] || before->dims[3] != after->dims[3]) return false;
  // A layer has one value for all of its padding. A convolution's is zero, and a pool's own is minus infinity.
  return pad->padding == reader->padding || (reader->kind == OP_max_pool && !reader->has_own_padding);
}

void fold_pads(Graph *graph) {
  for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    Node *pad = node->input_count ? producer_of(graph, node->inputs[0]) : NULL;
    if (!pad || pad->kind != OP_pad || !can_fold(graph, pad, node)) continue;
    node->inputs[0] = pad->inputs[0];
    node->slide.pad_top += pad->starts[1];
    node->slide.pad_left += pad->starts[2];
    node->padding = pad->padding;
    node->has_own_padding = true;
    Tensor *padded = output_of(graph, pad);
    if (!--padded->reads && !padded->is_output) remove_node(graph, pad, node);
  }
  index_graph(graph);
}

// The node that makes this one's input, if it is of that kind and serves nothing else.
static Node *private_producer(const Graph *graph, const Node *node, OpKind kind) {
  Node *producer = producer_of(graph, node->inputs[0]);
  return producer && producer->kind == kind && is_private(input_of(graph, node)) ? producer : NULL;
}

static bool permutes(const Node *transpose, const Graph *graph, int rank, const int *order) {
  return input_of(graph, transpose)->rank == rank && !memcmp(transpose->permutation, order, rank * sizeof *order);
}

static bool is_pointwise_convolution(const Graph *graph, const Node *node) {
  if (node->kind != OP_convolution) return false;
  const Layer layer = layer_of(graph, node, false);
  return is_pointwise(&layer);
}

// Resizing mixes pixels with shares that add up to one, so a 1x1 convolution or a transposition gives the same before
// it, where there are fewer pixels. The node's own activation stays last.
static void move_before_resize(Graph *graph, Node *node) {
  Node *resize = private_producer(graph, node, OP_resize);
  // In int8, blending rounds.
  const bool rounds =
      resize && holds_int8(input_of(graph, node)) && resize->resizing.is_bilinear && node->kind != OP_transpose;
  if (!resize || resize->axis != 1 || resize->step_count || rounds) return;
  const Tensor *small = input_of(graph, resize), *output = output_of(graph, node);
  Tensor *between = output_of(graph, resize);
  if (element_count(between) < 2 * element_count(small)) return;
  const Extent extent = extent_of(small);
  const bool transposes = node->kind == OP_transpose;
  *between = *output;
  between->id = NO_TENSOR, between->is_output = false;
  between->dims[transposes ? 2 : 1] = extent.height;
  between->dims[transposes ? 3 : 2] = extent.width;
  Node first = *node, second = *resize;
  first.inputs = resize->inputs, first.output = resize->output, first.step_count = 0;
  second.inputs = node->inputs, second.output = node->output, second.step_count = node->step_count;
  memcpy(second.steps, node->steps, sizeof second.steps);
  second.axis = transposes ? 2 : 1;
  *resize = first;
  *node = second;
}

// Files spell it as a reshape that splits the channels into groups, a transposition, and a reshape back.
static bool find_shuffle(Graph *graph, Node *last) {
  Node *transpose = private_producer(graph, last, OP_transpose);
  Node *first = transpose ? private_producer(graph, transpose, OP_reshape) : NULL;
  if (!first || !permutes(transpose, graph, 5, (int[]){0, 1, 2, 4, 3})) return true;
  const Tensor *image = input_of(graph, first), *split = output_of(graph, first);
  if (!is_image(image) || !same_shape(image, output_of(graph, last)) ||
      split->dims[3] * split->dims[4] != image->dims[3])
    return true;
  int *channels = POOL_ARRAY(&graph->pool, int, image->dims[3]);
  if (!channels) return false;
  for (int i = 0; i < image->dims[3]; i++) channels[i] = i % split->dims[3] * split->dims[4] + i / split->dims[3];
  last->kind = OP_gather_channels;
  last->channels = channels;
  last->inputs = first->inputs;
  remove_node(graph, first, last);
  remove_node(graph, transpose, last);
  return true;
}

static void absorb_transpose(Graph *graph, Node *product) {
  Node *transpose = producer_of(graph, product->inputs[1]);
  if (!transpose || transpose->kind != OP_transpose || !is_private(&graph->tensors[product->inputs[1]]) ||
      !permutes(transpose, graph, IMAGE_RANK, (int[]){0, 1, 3, 2}))
    return;
  product->inputs[1] = transpose->inputs[0];
  product->is_transposed = !product->is_transposed;
  remove_node(graph, transpose, product);
}

bool simplify(Graph *graph, bool is_for_cpu) {
  for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (node->kind == OP_reshape && (is_for_cpu || output_of(graph, node)->dims[0] == 1) && !find_shuffle(graph, node))
      return false;
    if (node->kind == OP_matrix_product) absorb_transpose(graph, node);
    if (is_for_cpu && node->kind == OP_transpose && permutes(node, graph, IMAGE_RANK, (int[]){0, 3, 1, 2}))
      move_before_resize(graph, node);
    if (!is_pointwise_convolution(graph, node)) continue;
    const Extent input = extent_of(input_of(graph, node));
    // One pixel would fill one lane of a patch. A grouped one's weights are its own, and must not pass for shared.
    if (input.height * input.width == 1 && input.channels <= MAX_MATRIX_COLUMNS && node->factor == 1)
      node->kind = OP_fully_connected;
    else if (node->weights.filters <= input.channels) move_before_resize(graph, node);
  }
  index_graph(graph);
  return true;
}
