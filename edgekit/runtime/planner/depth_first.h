// Runs an expansion, a depthwise layer and a projection band by band, so that the wide tensors between them stay in
// the core's own cache, however large the image is. Either end may be missing, and without an expansion the middle may
// be an element-wise node, such as the scaling of squeeze-and-excite.
//
// A band is some rows of every patch. The expansion writes to a ring of lines (cpu/lines.h), so it does each row once,
// but for those above and below a thread's share: there it does a row again that another lane or thread has too.
#pragma once

#include "ops/op.h"

enum { EXPANSION, MIDDLE, PROJECTION, CHAIN_LENGTH };

typedef struct {
  Kernel *kernels[CHAIN_LENGTH];  // null for an end that is missing
  int band_rows, tasks, tasks_per_share;
  // The two buffers lie at the start of each thread's scratch memory.
  size_t ring_plane, band_plane, band_offset, scratch_offset;
} Chain;

// Whether the kernel is the middle of a chain that is worth running so. If it is, this sets what the kernels need
// before they are prepared. `is_taken` says by node which kernels another chain has.
bool find_chain(Kernel *kernels, int middle, const bool *is_taken, int threads, Chain *chain);

// What a depthwise kernel's layout costs beyond arithmetic: in rows that are done twice, or in traffic with memory.
double memory_cost(const Kernel *kernel);

// `operands` are by member. If `milliseconds` is not null, each member's time is added there.
// `next_row` is the thread's own, and zero for each new image. It says which row the thread's ring is ready for.
void run_chain(const Chain *chain, const Operands *operands, int task, int *next_row, char *scratch,
               double *milliseconds);
