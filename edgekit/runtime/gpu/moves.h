// The tables of the kernels that move or blend values. kernels.cl says how each reads its own.
#pragma once

#include "packing.h"

// These return false if memory runs out.
bool pack_sources(const Schedule *schedule, const GpuStep *step, Constants *constants);
bool pack_bilinear(const GpuStep *step, Constants *constants);
bool pack_flat_strides(const Schedule *schedule, const GpuStep *step, Constants *constants);
bool pack_box(const Schedule *schedule, const GpuStep *step, Constants *constants);
