// Runs a plan. Nothing is allocated here.
#pragma once

#include "cpu/workers.h"
#include "plan.h"

// False if an op finds fault with its input, and then `fault` says what it is.
bool execute_plan(const Plan *plan, char *arena, Workers *workers, const Host *host, char fault[FAULT_BYTES]);
