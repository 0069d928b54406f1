// A schedule made ready on its device: the program, the memory, and a kernel with its arguments for each step.
#pragma once

#include "schedule.h"

typedef struct {
  int node;  // or LAYOUT_CHANGE
  void *kernel, *event;
  size_t items[2], group[2];
} Launch;

typedef struct {
  int tensor;
  void *buffer;
  size_t bytes;
  bool is_upload;
} Copy;

typedef struct {
  Gpu gpu;
  void *program;
  Launch *launches;
  Copy *copies;
  int launch_count, copy_count;
} Launches;

// The device must be open. Runs everything once, as drivers allocate late. A step's work-group may shrink.
bool prepare_launches(Launches *launches, Schedule *schedule, const char *cache);
// Closes the device too.
void release_launches(Launches *launches);

// Uploads, runs, downloads and waits. Without a host it only runs.
bool run_launches(Launches *launches, const Host *host);
