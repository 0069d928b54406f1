// The delegate as LiteRT sees it.
#include <stdio.h>
#include <stdlib.h>

#include "claims.h"

// Each backend sees the subgraph as the one before it has left it.
static LiteStatus offer(Delegate *delegate, LiteContext *context, LiteStatus (*take)(Subgraph *)) {
  Subgraph *subgraph = open_subgraph(delegate, context);
  const LiteStatus status = subgraph ? take(subgraph) : LITERT_ERROR;
  release_subgraph(subgraph);
  return status;
}

// LiteRT calls this for each subgraph.
static LiteStatus take_nodes(LiteContext *context, LiteDelegate *base) {
  Delegate *delegate = base->data;
  Options *options = &delegate->options;
  pthread_mutex_lock(&delegate->building);
  if (!options->threads) options->threads = min_int(MAX_THREADS, max_int(1, context->recommended_threads));
  if (!delegate->workers) delegate->workers = workers_create(options->threads);
  LiteStatus status = delegate->workers ? LITERT_OK : LITERT_ERROR;
  if (status == LITERT_OK && options->wants_gpu) status = offer(delegate, context, take_gpu_nodes);
  if (status == LITERT_OK) status = offer(delegate, context, take_cpu_nodes);
  pthread_mutex_unlock(&delegate->building);
  return status;
}

LiteDelegate *create_delegate(const char *const *keys, const char *const *values, size_t count,
                              char error[EDGEKIT_ERROR_BYTES]) {
  Delegate *delegate = calloc(1, sizeof *delegate);
  snprintf(error, EDGEKIT_ERROR_BYTES, "edgekit delegate: out of memory");
  if (!delegate) return NULL;
  pthread_mutex_init(&delegate->building, NULL);
  delegate->base = (LiteDelegate){.data = delegate,
                                  .prepare = take_nodes,
                                  .flags = LITERT_ALLOW_DYNAMIC_TENSORS | LITERT_REQUIRE_PROPAGATED_SHAPES};
  if (parse_options(keys, values, count, &delegate->options, error, EDGEKIT_ERROR_BYTES)) return &delegate->base;
  tflite_plugin_destroy_delegate(&delegate->base);
  return NULL;
}

LiteDelegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values, size_t count,
                                            void (*report_error)(const char *)) {
  char error[EDGEKIT_ERROR_BYTES];
  // LiteRT's Python binding passes the count as an int, which leaves the upper bits undefined.
  LiteDelegate *delegate = create_delegate(keys, values, (uint32_t)count, error);
  if (!delegate && report_error) report_error(error);
  return delegate;
}

void tflite_plugin_destroy_delegate(LiteDelegate *base) {
  if (!base) return;
  Delegate *delegate = base->data;
  pthread_mutex_destroy(&delegate->building);
  workers_destroy(delegate->workers);
  free_tuning(&delegate->options.tuning);
  free(delegate);
}

void edgekit_observe(LiteDelegate *base, EdgekitObserver observer) { ((Delegate *)base->data)->observer = observer; }

const char *edgekit_gpu_fallback(const LiteDelegate *base) {
  const Delegate *delegate = base->data;
  return *delegate->gpu_fallback ? delegate->gpu_fallback : NULL;
}

const EdgekitGpu *edgekit_gpu(const LiteDelegate *base) {
  const Delegate *delegate = base->data;
  return delegate->gpu.precision && !*delegate->gpu_fallback ? &delegate->gpu : NULL;
}
