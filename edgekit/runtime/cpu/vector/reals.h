// For kernels that are written once and work in fp32 at every precision: a unit's channels as floats, and back.
#pragma once

#include "steps.h"

// A stored value times this is the real one, less its zero point.
INLINE float scale_of(Quantisation quantisation) { return IS_INT8 ? quantisation.scale : 1; }

#if IS_INT8
INLINE Floats channel_of(Vector unit, int channel) {
  return __builtin_convertvector(stored_byte(unit, channel), Floats);
}

// Of values in steps from the result's zero point.
INLINE Vector to_unit(const Floats channels[UNIT_CHANNELS], Quantisation result) {
  Floats stored[QUAD];
  UNROLLED for (int i = 0; i < QUAD; i++) stored[i] = channels[i] + (float)stored_zero(result);
  return transpose_block(narrow_floats(stored));
}

// The weights that add up the channels which a unit has.
INLINE Vector ones_of(int unit, int channels) {
  return splat((Element)(0x01010101u >> 8 * max_int(0, (unit + 1) * QUAD - channels)));
}

// To a channel-last tensor.
INLINE void put_lane(char *data, size_t index, Floats steps, int lane, Quantisation result) {
  data[index] = (char)nearest_bytes(steps + (float)result.zero_point)[lane];
}
#else
INLINE int stored_zero(Quantisation) { return 0; }
INLINE Floats channel_of(Vector unit, int) { return __builtin_convertvector(unit, Floats); }
INLINE Vector to_unit(const Floats channels[UNIT_CHANNELS], Quantisation) {
  return __builtin_convertvector(*channels, Vector);
}
INLINE void put_lane(char *data, size_t index, Floats values, int lane, Quantisation) {
  ((float *)data)[index] = values[lane];
}
#endif
