// The input is the scheduler's plan. It is only read: its commands never run.
#include "bench/scheduler/plan.h"

#include <limits.h>

#include "harness.h"

static bool is_count(double number) { return number >= 0 && number < INT_MAX; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  write_file("plan.tsv", data, size);
  MeasurementPlan plan;
  if (read_measurement_plan(".", "libraries", &plan)) {
    // The scheduler turns these into ints, or counts up to them in one.
    REQUIRE(is_count(plan.rounds) && is_count(plan.warm_up_runs));
    REQUIRE(is_count(plan.fewest_runs) && is_count(plan.most_runs));
    for (const EnginePlan *engine = plan.engines; engine < plan.engines + plan.engine_count; engine++)
      REQUIRE(engine->name && engine->tolerance && engine->expected && *engine->command && !engine->command[MAX_WORDS]);
  }
  free_measurement_plan(&plan);
  return 0;
}
