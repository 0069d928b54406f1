// The delegate as an accelerator of LiteRT 2, whose CompiledModel takes delegates in no other way.
//
// LiteRT applies its accelerators in order, and only the place of its GPU accelerator comes before XNNPACK. So edgekit
// takes that place, and declares that it runs on the CPU. It gets there as an option of one environment, or as
// LiteRtAcceleratorImpl in a library with the GPU accelerator's name. include/edgekit_delegate.h explains the
// functions.
#pragma once

#include "plugin.h"

typedef struct EdgekitAccelerator EdgekitAccelerator;

EDGEKIT_EXPORT EdgekitAccelerator *edgekit_accelerator_create(const char *const *keys, const char *const *values,
                                                              size_t count, void (*report_error)(const char *));
EDGEKIT_EXPORT void edgekit_accelerator_make_default(EdgekitAccelerator *accelerator);
EDGEKIT_EXPORT const char *edgekit_accelerator_problem(const EdgekitAccelerator *accelerator);
EDGEKIT_EXPORT void edgekit_accelerator_destroy(EdgekitAccelerator *accelerator);

// Not exported, like create_delegate.
EdgekitAccelerator *create_accelerator(const char *const *keys, const char *const *values, size_t count,
                                       char error[EDGEKIT_ERROR_BYTES]);
