// What a GPU is, as reports name it.
#pragma once

#include <stdbool.h>
#include <string.h>

typedef struct {
  char name[256], driver[256];
  const char *precision;
  bool is_software;
} EdgekitGpu;

// Virtual machines and emulators may pass these on as GPUs.
static inline bool is_software_name(const char *name) {
  return strstr(name, "llvmpipe") || strstr(name, "lavapipe") || strstr(name, "SwiftShader");
}
