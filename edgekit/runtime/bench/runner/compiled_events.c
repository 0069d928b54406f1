#include "compiled_events.h"

#include <stdlib.h>
#include <string.h>

#include "compiled_api.h"
#include "compiled_plan.h"
#include "events.h"
#include "output.h"

enum { OP_EVENT = 2, DELEGATE_EVENTS = 4 | 8 };

// An event does not say which delegate it is from, but OpenCL's always lie between these two.
static const char FIRST_ON_GPU[] = "UploadOrBindTensorBuffer",
                  LAST_ON_GPU[] = "DownloadGpuMemoryToTensorBufferGpuMemory";

static void log_events(const ProfilerEvent *events, int count) {
  bool is_on_gpu = false;
  for (const ProfilerEvent *event = events; event < events + count; event++) {
    if (event->subgraph) continue;
    const double milliseconds = (double)event->microseconds / 1e3;
    const int index = (int)event->index;
    if (event->kind == OP_EVENT && is_built_in(index)) add_event("litert", index, event->name, milliseconds);
    if (!(event->kind & DELEGATE_EVENTS)) continue;
    if (!strcmp(event->name, FIRST_ON_GPU)) is_on_gpu = true;
    add_event(is_on_gpu ? "gpu" : "xnnpack", is_on_gpu ? -1 : index, event->name, milliseconds);
    if (!strcmp(event->name, LAST_ON_GPU)) is_on_gpu = false;
  }
}

void log_events_of_run(const CompiledModel *model, char *inputs, char *outputs) {
  void *profiler;
  MUST(CompiledModelGetProfiler, model->compiled, &profiler);
  MUST(StartProfiler, profiler);
  run_compiled_model(model, inputs, outputs);
  MUST(StopProfiler, profiler);
  int count;
  MUST(GetNumProfilerEvents, profiler, &count);
  ProfilerEvent *events = resize(NULL, (size_t)count * sizeof *events);
  MUST(GetProfilerEvents, profiler, count, events);
  log_events(events, count);
  free(events);
}
