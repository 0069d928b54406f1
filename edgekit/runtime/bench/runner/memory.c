#include "memory.h"

#if defined(_WIN32)
#include <windows.h>
// It needs the header above.
#include <psapi.h>

MemoryUse memory_use(void) {
  PROCESS_MEMORY_COUNTERS counters = {0};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return (MemoryUse){(int64_t)counters.WorkingSetSize, (int64_t)counters.PeakWorkingSetSize};
}

#elif defined(__APPLE__)
#include <mach/mach.h>

MemoryUse memory_use(void) {
  struct mach_task_basic_info info = {0};
  task_info(mach_task_self(), MACH_TASK_BASIC_INFO, (task_info_t)&info,
            &(mach_msg_type_number_t){MACH_TASK_BASIC_INFO_COUNT});
  return (MemoryUse){(int64_t)info.resident_size, (int64_t)info.resident_size_max};
}

#else
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t bytes_in(const char *status, const char *field) {
  const char *line = strstr(status, field);
  return line ? strtol(line + strlen(field), NULL, 10) * 1024 : 0;
}

// getrusage would count the process that this one was forked from.
MemoryUse memory_use(void) {
  char status[1 << 14] = "";
  FILE *file = fopen("/proc/self/status", "r");
  if (!file) return (MemoryUse){0};
  const size_t size = fread(status, 1, sizeof status - 1, file);
  fclose(file);
  return size ? (MemoryUse){bytes_in(status, "VmRSS:"), bytes_in(status, "VmHWM:")} : (MemoryUse){0};
}
#endif
