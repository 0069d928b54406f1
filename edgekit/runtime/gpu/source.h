// Writes the program: kernels.cl, and a kernel for each distinct step. Sizes are arguments and not constants,
// so layers with the same window, tile, patterns and activation share a kernel, which keeps the driver's compiler
// short.
#pragma once

#include "schedule.h"

// Null if memory runs out; the caller frees it. `names` gets each step's kernel.
char *write_source(const Schedule *schedule, Label *names);

// How many vectors a tile of this many rows reads for these taps of one channel.
int count_reads(Slide slide, uint64_t taps, int rows);
