// Runs a plan. Nothing is allocated here.
#pragma once

#include "../edgekit.h"
#include "plan.h"
#include "workers.h"

void execute_plan(const Plan *plan, char *arena, const LiteContext *context, Workers *workers,
                  const EdgekitObserver *observer);
