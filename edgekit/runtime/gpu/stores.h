// Lays out a schedule's images in memory, once its steps are known.
#pragma once

#include "schedule.h"

// Gives each frame the margins that its kernels read, and each value a store that is free while the value lives.
void assign_stores(Schedule *schedule);
