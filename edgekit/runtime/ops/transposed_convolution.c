// Adds each input pixel's kernel to the output, a stride apart. `slide` is that of the convolution that it undoes.
//
// The outputs in one place of each stride-by-stride block are a plain convolution with some of the taps. So it runs as
// one convolution that has the filters of all those places, and a depth-to-space.
#include "window.h"

// The inputs that a block of outputs reads on one axis, counted from the block's own.
typedef struct {
  int first, count;
} Span;

static Span span_of(int size, int stride, int padding) {
  const int first = -floor_divide(size - 1 - padding, stride), last = (stride - 1 + padding) / stride;
  return (Span){min_int(first, 0), last - min_int(first, 0) + 1};
}

static Slide lowered_slide(Slide slide) {
  const Span down = span_of(slide.height, slide.stride_y, slide.pad_top);
  const Span across = span_of(slide.width, slide.stride_x, slide.pad_left);
  return (Slide){down.count, across.count, 1, 1, 1, 1, -down.first, -across.first};
}

static Tensor blocks_of(const Tensor *output, Slide slide) {
  return (Tensor){
      NO_TENSOR, output->type, IMAGE_RANK,
      .dims = {output->dims[0], divide_up(output->dims[1], slide.stride_y), divide_up(output->dims[2], slide.stride_x),
               output->dims[3] * slide.stride_y * slide.stride_x},
      output->quantisation};
}

static const char *check(const Graph *graph, const Node *node) {
  const Tensor *input = input_of(graph, node), *output = output_of(graph, node);
  const char *reason = check_window(graph, node, MAX_SIDE * MAX_STRIDE, MAX_STRIDE);
  if (reason) return reason;
  const Slide lowered = lowered_slide(node->slide);
  const Tensor blocks = blocks_of(output, node->slide);
  if (has_int8_weights(&node->weights) != holds_int8(input)) return "the weights and the activations differ in type";
  if (max_int(lowered.height, lowered.width) > MAX_SIDE) return "the kernel is too large for its stride";
  if (!is_image(&blocks) || element_count(&blocks) > MAX_ELEMENTS ||
      (double)blocks.dims[3] * tap_count(lowered) * input->dims[3] > MAX_ELEMENTS)
    return NOT_AN_IMAGE;
  return node->weights.channels == input->dims[3] && node->weights.filters == output->dims[3] ? NULL : BAD_SHAPE;
}

static bool split_weights(Pool *pool, Node *convolution, Slide slide) {
  const Weights given = convolution->weights;
  const Slide lowered = convolution->slide;
  const int filters = given.filters * slide.stride_y * slide.stride_x;
  // A bias has 32 bits, and its zero is the same, in either type.
  uint32_t *bias = POOL_ARRAY(pool, uint32_t, filters);
  float *scales = POOL_ARRAY(pool, float, filters);
  CsrWriter writer;
  const Weights shape = {filters,          tap_count(lowered),          given.channels, given.storage, .bias = bias,
                         .scales = scales, .is_hybrid = given.is_hybrid};
  if (!bias || !scales || !open_csr(&writer, pool, shape, given.count)) return false;
  for (int filter = 0; filter < filters; filter++) {
    const int place = filter / given.filters, original = filter % given.filters;
    bias[filter] = given.bias ? ((const uint32_t *)given.bias)[original] : 0;
    scales[filter] = filter_scale(&given, original);
    for (int tap = 0; tap < shape.taps; tap++) {
      const int y = place / slide.stride_x + slide.pad_top - (tap / lowered.width - lowered.pad_top) * slide.stride_y;
      const int x = place % slide.stride_x + slide.pad_left - (tap % lowered.width - lowered.pad_left) * slide.stride_x;
      if (y >= 0 && y < slide.height && x >= 0 && x < slide.width) {
        const int row = original * given.taps + y * slide.width + x;
        for (int i = row_start(&given, row); i < row_start(&given, row + 1); i++)
          copy_to_csr(&writer, &given, i, channel_at(&given, row, i));
      }
      end_csr_row(&writer);
    }
  }
  convolution->weights = writer.weights;
  convolution->factor = (float)(all_weights(&given) / all_weights(&shape));
  return true;
}

// Its own activation treats all values alike, so it may come before they are moved.
static bool lower(Graph *graph, Node node) {
  Node convolution = node,
       spreading = {OP_depth_to_space, node.source, POOL_ARRAY(&graph->pool, int, 1), 1, node.output};
  convolution.kind = OP_convolution;
  convolution.slide = lowered_slide(node.slide);
  convolution.output = add_tensor(graph, blocks_of(output_of(graph, &node), node.slide));
  if (!spreading.inputs || !split_weights(&graph->pool, &convolution, node.slide) ||
      !convolution_op.lower(graph, convolution))
    return false;
  spreading.inputs[0] = convolution.output;
  spreading.slide = node.slide;
  graph->nodes[graph->node_count++] = spreading;
  return true;
}

const Op transposed_convolution_op = {.check = check, .lower = lower};
