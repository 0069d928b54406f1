#include "conductor.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>

#include "../clock.h"
#include "child.h"
#include "cores.h"

typedef struct {
  MeasurementPlan plan;
  Records records;
  Child children[MAX_ENGINES];
  Child *shared;          // runs every engine that has a selection
  int runs[MAX_ENGINES];  // timed runs in each turn
  CoreSet cores;
  int reference_core;
  double cool_reference_ms;
} Conductor;

static void pass_on(Conductor *conductor, const char *kind, const Child *child, const char *reply) {
  if (reply) record(&conductor->records, kind, child->name, "%s", reply);
}

static int runs_per_turn(const MeasurementPlan *plan, const char *times) {
  double best = INFINITY;
  for (char *next = (char *)times; next && (*next == '[' || *next == ',');) {
    const double time = strtod(next + 1, &next);
    if (time < best) best = time;
  }
  const double runs = plan->turn_ms / best;
  return (int)(runs < plan->fewest_runs ? plan->fewest_runs : runs < plan->most_runs ? runs : plan->most_runs);
}

// Records go under the engine's name from here on.
static Child *turn_to(Conductor *conductor, int number) {
  const EnginePlan *engine = &conductor->plan.engines[number];
  if (!engine->selection) return &conductor->children[number];
  conductor->shared->name = engine->name;
  ask_child(conductor->shared, "select %s", engine->selection);
  return conductor->shared;
}

// Memory is read before profiling opens a second interpreter.
static void prepare_engine(Conductor *conductor, int number, const char *folder) {
  const MeasurementPlan *plan = &conductor->plan;
  const EnginePlan *engine = &plan->engines[number];
  Child *child = &conductor->children[number];
  const bool is_new = !engine->selection || !conductor->shared;
  if (is_new) {
    *child = start_child(engine, folder, plan->engine_timeout_s, &conductor->records);
    if (engine->selection) conductor->shared = child;
  }
  child = turn_to(conductor, number);
  ask_child(child, "input input.bin");
  pass_on(conductor, "check", child, ask_child(child, "check %s %s", engine->tolerance, engine->expected));
  // A Puppet-CNN has no layers before its first image.
  if (is_new) pass_on(conductor, "describe", child, ask_child(child, "describe"));
  conductor->runs[number] = runs_per_turn(plan, ask_child(child, "time %d", (int)plan->warm_up_runs));
  pass_on(conductor, "costs", child, ask_child(child, "costs"));
}

// One pass for totals, with profiling off, and one for layers. A different engine starts each round.
static void run_round(Conductor *conductor, int round) {
  const int count = conductor->plan.engine_count;
  // Android resets affinity when it moves an app between groups.
  wake_and_pin(&conductor->cores);
  for (const Child *child = conductor->children; child < conductor->children + count; child++)
    if (child->process) pin(child->process, &conductor->cores);
  for (int turn = 0; turn < (conductor->plan.totals_only ? 1 : 2) * count; turn++) {
    const int number = (round + turn) % count, runs = conductor->runs[number];
    const char *request = turn < count ? "time" : "profile";
    Child *child = turn_to(conductor, number);
    pass_on(conductor, request, child, ask_child(child, "%s %d", request, 1 + (turn < count ? runs : (runs + 1) / 2)));
    if (turn < count && conductor->plan.with_stages) pass_on(conductor, "stages", child, ask_child(child, "stages"));
  }
  CoreSet used = {0};
  for (const Child *child = conductor->children; child < conductor->children + count; child++)
    if (child->process) add_allowed_cores(&used, child->process);
  record_cores(&conductor->records, &used);
}

static double slowdown(const Conductor *conductor) {
  const double now = reference_milliseconds(conductor->reference_core);
  return now > 0 && conductor->cool_reference_ms > 0 ? now / conductor->cool_reference_ms - 1 : 0;
}

static void cool_down(Conductor *conductor) {
  const double end = now_milliseconds() + conductor->plan.cool_down_s * 1e3;
  while (now_milliseconds() < end && !conductor->records.is_broken) {
    poll(NULL, 0, HEARTBEAT_MS);
    show_life(&conductor->records);
    // Well under the limit, or the next round would cross it again at once.
    if (slowdown(conductor) <= conductor->plan.slowdown_limit / 2) return;
  }
}

static void run_rounds(Conductor *conductor) {
  const MeasurementPlan *plan = &conductor->plan;
  for (int round = 0, repeats = 0; round < plan->rounds && !conductor->records.is_broken;) {
    run_round(conductor, round);
    const double slower = slowdown(conductor);
    const bool is_throttled = slower > plan->slowdown_limit, counts = !is_throttled || repeats >= plan->most_repeats;
    record(&conductor->records, "round", "", "{\"slowdown\": %.4f, \"throttled\": %s, \"counts\": %s, \"khz\": %ld}",
           slower, is_throttled ? "true" : "false", counts ? "true" : "false",
           current_kilohertz(conductor->reference_core));
    if (counts) {
      round++;
    } else {
      repeats++;
      cool_down(conductor);
    }
  }
}

bool conduct(const char *folder, const char *library_folder, FILE *records) {
  Conductor conductor = {.records = {records}};
  const bool has_plan = read_measurement_plan(folder, library_folder, &conductor.plan);
  if (has_plan) {
    if (!wake_and_pin(&conductor.plan.cores)) wake_and_pin(&conductor.plan.spare_cores);
    add_allowed_cores(&conductor.cores, 0);
    conductor.reference_core = last_core(&conductor.cores);
    conductor.cool_reference_ms = reference_milliseconds(conductor.reference_core);
    wake_and_pin(&conductor.cores);
    for (int i = 0; i < conductor.plan.engine_count; i++) prepare_engine(&conductor, i, folder);
    run_rounds(&conductor);
    for (int i = 0; i < conductor.plan.engine_count; i++)
      if (conductor.children[i].name) stop_child(&conductor.children[i]);
    record(&conductor.records, "done", "", "null");
  } else {
    record(&conductor.records, "error", "", "this runner cannot read its plan; it may be from another edgekit");
  }
  free_measurement_plan(&conductor.plan);
  return has_plan && !conductor.records.is_broken;
}
