// Prints which of the arm64 variants this CPU gets. LiteRT itself cannot start on one without a dot product.
#include <stdio.h>

#include "cpu/dispatch.c"

const Variant neon_variant = {"neon", .precision = FP32, .lanes = 4};
const Variant neon_fp16_variant = {"neon-fp16", .precision = FP16, .lanes = 8};
const Variant neon_sdot_variant = {"neon-sdot", .precision = INT8, .lanes = 4};
const Variant neon_int8_variant = {"neon-int8", .precision = INT8, .lanes = 4};

int main(void) {
  for (Precision precision = FP32; precision <= INT8; precision++) {
    const Variant *variant = find_variant("auto", precision);
    puts(variant ? variant->name : "none");
  }
}
