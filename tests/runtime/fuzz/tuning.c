// The input is a tuning file. Each of its choices is applied to a layer.
#include "planner/tuning.h"

#include "harness.h"

static void apply(const char *choice) {
  const Layer layer = {OP_convolution, {20, 20, 300}, {20, 20, 8}, {3, 3, 1, 1, 1, 1, 1, 1}};
  const Problem problem = {find_variant("auto", FP32), &layer, &(Statistics){.classed_kernels = 1}};
  static Tiling tilings[MAX_TILINGS];
  static int count;
  if (!count) count = list_tilings(&problem, (Layout){2, 2, 10, 10}, tilings);
  for (int i = 0; i < count; i++) {
    Tiling tiling = tilings[i];
    if (adopt_choice(&problem, choice, &tiling))
      REQUIRE(tiling.blocks > 0 && tiling.blocks * tiling.block_units >= layer.input.channels);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  write_file("tuning", data, size);
  Tuning tuning;
  char problem[160] = "";
  REQUIRE(read_tuning("tuning", &tuning, problem, sizeof problem) == !*problem);
  for (int i = 0; i < tuning.count; i++) {
    REQUIRE(find_choice(&tuning, tuning.layers[i].key) == tuning.layers[i].choice);
    apply(tuning.layers[i].choice);
  }
  free_tuning(&tuning);
  return 0;
}
