#include <string.h>

#include "variant.h"

static const Variant reference_variant = {"reference", KERNEL_NAMES("reference"), FP32};
static const Variant reference_int8_variant = {"reference-int8", KERNEL_NAMES("reference-int8"), INT8};

static bool always(void) { return true; }

#if defined(__x86_64__)
#include <cpuid.h>

extern const Variant avx2_variant, avx2_int8_variant, avx512_variant, avx512_vnni_variant;

enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6, AMX_STATE = 0x60000 };

// The CPU must have the instructions, and the system must save their registers.
static bool x86_supports(unsigned in_ebx, unsigned in_ecx, unsigned state) {
  const unsigned basic_features = bit_OSXSAVE | bit_AVX | bit_FMA;
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic_features) != basic_features) return false;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if ((a & state) != state) return false;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & in_ebx) == in_ebx && (c & in_ecx) == in_ecx;
}

static bool has_avx2(void) { return x86_supports(bit_AVX2, 0, YMM_STATE); }

#if defined(AVX512_ON_AVX2)
// A test build, whose 16-lane variants are compiled to pairs of AVX2 instructions.
#define has_avx512 has_avx2
#define has_vnni has_avx2
bool has_vbmi(void) { return false; }
#else
static const unsigned AVX512 = bit_AVX2 | bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;

static bool has_avx512(void) { return x86_supports(AVX512, 0, ZMM_STATE); }
static bool has_vnni(void) { return x86_supports(AVX512, bit_AVX512VNNI, ZMM_STATE); }

bool has_vbmi(void) {
  // A virtual machine traps each cpuid.
  static _Atomic int known;
  if (!known) known = x86_supports(AVX512, bit_AVX512VBMI, ZMM_STATE) ? 1 : -1;
  return known > 0;
}
#endif

bool has_i8mm(void) { return false; }

double dense_advantage(const Variant *variant) {
  static _Atomic int with_amx;
  if (!with_amx) with_amx = x86_supports(0, 0, AMX_STATE) ? 4 : 1;
  return variant->precision == INT8 ? with_amx : 1;
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

extern const Variant neon_variant, neon_fp16_variant, neon_int8_variant, neon_sdot_variant;

// Linux sets a bit only if every core has the feature.
enum { HAS_FP16 = 1 << 9 | 1 << 10, HAS_SDOT = 1 << 20, HAS_I8MM = 1 << 13, HAS_SME = 1 << 23 };

static bool has_fp16(void) { return (getauxval(AT_HWCAP) & HAS_FP16) == HAS_FP16; }
static bool has_sdot(void) { return getauxval(AT_HWCAP) & HAS_SDOT; }
bool has_i8mm(void) { return getauxval(AT_HWCAP2) & HAS_I8MM; }

// A matrix unit is shared by the cores, and is taken to be about as fast as six of them.
double dense_advantage(const Variant *variant) {
  if (getauxval(AT_HWCAP2) & HAS_SME) return 6;
  return variant->precision == INT8 && has_i8mm() ? 2 : 1;
}
#endif

// Fastest first.
static const struct {
  const char *isa;
  const Variant *variant;
  bool (*is_supported)(void);
} VARIANTS[] = {
#if defined(__x86_64__)
    {"avx512", &avx512_variant, has_avx512},    {"avx512", &avx512_vnni_variant, has_vnni},
    {"avx512", &avx2_int8_variant, has_avx512}, {"avx2", &avx2_variant, has_avx2},
    {"avx2", &avx2_int8_variant, has_avx2},
#elif defined(__aarch64__)
    {"neon", &neon_variant, always},           {"neon", &neon_fp16_variant, has_fp16},
    {"neon", &neon_sdot_variant, has_sdot},    {"neon", &neon_int8_variant, always},
    {"armv8", &neon_variant, always},          {"armv8", &neon_int8_variant, always},
#endif
    {"reference", &reference_variant, always},  {"reference", &reference_int8_variant, always},
};

const Variant *find_variant(const char *isa, Precision precision) {
  for (size_t i = 0; i < sizeof VARIANTS / sizeof *VARIANTS; i++) {
    const Variant *variant = VARIANTS[i].variant;
    const bool is_wanted = strcmp(isa, "auto") ? !strcmp(isa, VARIANTS[i].isa) : variant->lanes > 0;
    if (is_wanted && variant->precision == precision && VARIANTS[i].is_supported()) return variant;
  }
  return NULL;
}

const Variant *widest_variant(Precision precision) {
  size_t i = 0;
  while (VARIANTS[i].variant->precision != precision) i++;
  return VARIANTS[i].variant;
}
