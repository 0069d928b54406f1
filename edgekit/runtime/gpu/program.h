// Builds a program, or takes it from the cache. A cached file is named after a hash of the device, the driver, the
// flags and the source, and starts with the binary's size and a checksum, as drivers may crash on a damaged one.
#pragma once

#include "device.h"

// Null on failure. `folder` may be empty. A damaged file is a failure, and is removed; one that cannot be written is
// not.
void *build_program(Gpu *gpu, const char *source, const char *folder);
