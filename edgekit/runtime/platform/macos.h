// What edgekit uses of Linux and macOS lacks. The build includes this in every source.
#pragma once

#include <stddef.h>

#define st_mtim st_mtimespec
#define MADV_HUGEPAGE MADV_NORMAL

// Gives the bits that cpu/dispatch.c reads.
enum { AT_HWCAP, AT_HWCAP2 };
unsigned long getauxval(unsigned long type);

// macOS has no way to pin a thread.
typedef struct cpu_set cpu_set_t;
static inline int sched_getaffinity(int, size_t, cpu_set_t *) { return -1; }
static inline int sched_setaffinity(int, size_t, const cpu_set_t *) { return -1; }
