#include <string.h>

#include "variant.h"

static const Variant reference_variant = {
    .name = "reference", .pattern_kernel = "pattern3x3/reference", .shortcut_kernel = "conv1x1/reference"};

static bool always(void) { return true; }

#if defined(__x86_64__)
#include <cpuid.h>

extern const Variant avx2_variant, avx512_variant;

enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };

// The CPU must have the instructions, and the system must save their registers.
static bool x86_supports(unsigned extended_features, unsigned state) {
  const unsigned basic_features = bit_OSXSAVE | bit_AVX | bit_FMA;
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic_features) != basic_features) return false;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if ((a & state) != state) return false;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & extended_features) == extended_features;
}

static bool has_avx2(void) { return x86_supports(bit_AVX2, YMM_STATE); }

static bool has_avx512(void) {
#if defined(AVX512_ON_AVX2)
  return has_avx2();  // a test build, whose 16-lane variant is compiled to pairs of AVX2 instructions
#else
  return x86_supports(bit_AVX2 | bit_AVX512F, ZMM_STATE);
#endif
}
#elif defined(__aarch64__)
extern const Variant neon_variant;
#endif

// Fastest first.
static const struct {
  const Variant *variant;
  bool (*is_supported)(void);
} VARIANTS[] = {
#if defined(__x86_64__)
    {&avx512_variant, has_avx512},
    {&avx2_variant, has_avx2},
#elif defined(__aarch64__)
    {&neon_variant, always},
#endif
    {&reference_variant, always},
};

const Variant *find_variant(const char *name) {
  for (size_t i = 0; i < sizeof VARIANTS / sizeof *VARIANTS; i++) {
    const Variant *variant = VARIANTS[i].variant;
    const bool is_wanted = strcmp(name, "auto") ? !strcmp(name, variant->name) : variant->lanes > 0;
    if (is_wanted && VARIANTS[i].is_supported()) return variant;
  }
  return NULL;
}
