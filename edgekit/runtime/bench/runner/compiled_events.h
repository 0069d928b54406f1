// The timed ops of a compiled model, from LiteRT's profiler.
//
// The GPU's kernels do not match the file's ops one to one, so they have LiteRT's names and the index -1.
#pragma once

#include "compiled_model.h"

// PackedRows a model that was compiled with a profiler, and fills the log of events.h.
void log_events_of_run(const CompiledModel *model, char *inputs, char *outputs);
