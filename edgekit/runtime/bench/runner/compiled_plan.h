// Where a compiled model runs each op of its main subgraph.
//
// LiteRT only says whether the GPU took everything. So a last accelerator, which takes nothing, reads the plan.
#pragma once

#include <stdbool.h>

// Call this before compiling. The rest is about the model that was compiled last.
void watch_plans(void *environment);

bool plan_uses_gpu(void);

// Whether this node runs on one of LiteRT's own CPU kernels.
bool is_built_in(int node);

// As a JSON list.
void print_plan(void);
