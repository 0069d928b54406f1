// PackedRows a plan. Nothing is allocated here.
#pragma once

#include "adapters/litert/plugin.h"
#include "plan.h"
#include "cpu/workers.h"

void execute_plan(const Plan *plan, char *arena, const LiteContext *context, Workers *workers,
                  const EdgekitObserver *observer);
