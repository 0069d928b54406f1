// PCONV's filter reorder, for a GPU. A filter group is the filters of one work-group. They are chosen to have loops of
// like lengths, and are padded with zeros to the same ones.
//
// The table starts with a header for each filter group: the loops' lengths, its first step, where its offsets start,
// and its filters. Steps and offsets go loop by loop, and the filter group's filters alternate, so neighbours load
// neighbours.
#pragma once

#include "packing.h"

// False if memory runs out.
bool pack_filter_groups(const GpuStep *step, const Frame *input, const Spread *spread, Constants *constants);

static inline float spread_weight(const Spread *spread, int tap, int channel) {
  return ((const float *)spread->values)[tap * spread->channels + channel];
}
