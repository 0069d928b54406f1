#ifdef __APPLE__
#include <sys/sysctl.h>

static unsigned long bits_if(const char *feature, unsigned long bits) {
  int is_present = 0;
  sysctlbyname(feature, &is_present, &(size_t){sizeof is_present}, NULL, 0);
  return is_present ? bits : 0;
}

unsigned long getauxval(unsigned long type) {
  if (type == AT_HWCAP)
    return bits_if("hw.optional.arm.FEAT_FP16", 1 << 9 | 1 << 10) | bits_if("hw.optional.arm.FEAT_DotProd", 1 << 20);
  return bits_if("hw.optional.arm.FEAT_I8MM", 1 << 13) | bits_if("hw.optional.arm.FEAT_SME", 1 << 23);
}
#endif
