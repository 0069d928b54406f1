// Gives a plan's buffers their places in one block of memory, reusing those of buffers that are done with.
#pragma once

#include "plan.h"

// False if memory runs out.
bool allocate_arena(Plan *plan, int threads);
