#include "scheduler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "child.h"
#include "cores.h"

typedef struct {
  MeasurementPlan plan;
  Records records;
  Child children[MAX_ENGINES];
  int runs[MAX_ENGINES];  // timed runs in each turn
  CoreSet cores;
  int reference_core;
  double cool_reference_ms;
} Scheduler;

static void pass_on(Scheduler *scheduler, const char *kind, const Child *child, const char *reply) {
  if (reply) record(&scheduler->records, kind, child->name, "%s", reply);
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

static bool share_a_process(const EnginePlan *first, const EnginePlan *second) {
  if (!first->selection || !second->selection) return false;
  char *const *words = first->command, *const *others = second->command;
  while (*words && *others && !strcmp(*words, *others)) words++, others++;
  return !*words && !*others;
}

// The number of the engine that starts this one's process.
static int owner_of(const MeasurementPlan *plan, int number) {
  int owner = 0;
  while (owner < number && !share_a_process(&plan->engines[owner], &plan->engines[number])) owner++;
  return owner;
}

// Records go under the engine's name from here on.
static Child *turn_to(Scheduler *scheduler, int number) {
  const EnginePlan *engine = &scheduler->plan.engines[number];
  Child *child = &scheduler->children[owner_of(&scheduler->plan, number)];
  if (!engine->selection) return child;
  child->name = engine->name;
  ask_child(child, "select %s", engine->selection);
  return child;
}

// Memory is read before profiling opens a second interpreter.
static void prepare_engine(Scheduler *scheduler, int number, const char *folder) {
  const MeasurementPlan *plan = &scheduler->plan;
  const EnginePlan *engine = &plan->engines[number];
  const bool is_new = owner_of(plan, number) == number;
  if (is_new) scheduler->children[number] = start_child(engine, folder, plan->engine_timeout_s, &scheduler->records);
  Child *child = turn_to(scheduler, number);
  ask_child(child, "input input.bin");
  pass_on(scheduler, "check", child, ask_child(child, "check %s %s", engine->tolerance, engine->expected));
  // A Puppet-CNN has no layers before its first image.
  if (is_new) pass_on(scheduler, "describe", child, ask_child(child, "describe"));
  scheduler->runs[number] = runs_per_turn(plan, ask_child(child, "time %d", (int)plan->warm_up_runs));
  pass_on(scheduler, "costs", child, ask_child(child, "costs"));
}

// One pass for totals, with profiling off, and one for layers. A different engine starts each round.
static void run_round(Scheduler *scheduler, int round) {
  const int count = scheduler->plan.engine_count;
  // Android resets affinity when it moves an app between groups.
  wake_and_pin(&scheduler->cores);
  for (const Child *child = scheduler->children; child < scheduler->children + count; child++)
    if (child->process.id) pin(child->process.id, &scheduler->cores);
  for (int turn = 0; turn < (scheduler->plan.totals_only ? 1 : 2) * count; turn++) {
    const int number = (round + turn) % count, runs = scheduler->runs[number];
    const char *request = turn < count ? "time" : "profile";
    Child *child = turn_to(scheduler, number);
    pass_on(scheduler, request, child, ask_child(child, "%s %d", request, 1 + (turn < count ? runs : (runs + 1) / 2)));
    if (turn < count && scheduler->plan.with_stages) pass_on(scheduler, "stages", child, ask_child(child, "stages"));
  }
  CoreSet used = {0};
  for (const Child *child = scheduler->children; child < scheduler->children + count; child++)
    if (child->process.id) add_allowed_cores(&used, child->process.id);
  record_cores(&scheduler->records, &used);
}

typedef struct {
  double slowdown;
  bool is_measured, is_throttled;
} Speed;

// A core that could be had at the start, and no longer, has most likely been taken away for its heat.
static Speed check_speed(const Scheduler *scheduler, double limit) {
  if (!scheduler->cool_reference_ms) return (Speed){0};
  const double now = reference_milliseconds(scheduler->reference_core);
  if (!now) return (Speed){.is_throttled = true};
  const double slowdown = now / scheduler->cool_reference_ms - 1;
  return (Speed){slowdown, .is_measured = true, .is_throttled = slowdown > limit};
}

static void cool_down(Scheduler *scheduler) {
  const double end = now_milliseconds() + scheduler->plan.cool_down_s * 1e3;
  while (now_milliseconds() < end && !scheduler->records.is_broken) {
    rest(HEARTBEAT_MS);
    show_life(&scheduler->records);
    // Well under the limit, or the next round would cross it again at once.
    if (!check_speed(scheduler, scheduler->plan.slowdown_limit / 2).is_throttled) return;
  }
}

static void run_rounds(Scheduler *scheduler) {
  const MeasurementPlan *plan = &scheduler->plan;
  for (int round = 0, repeats = 0; round < plan->rounds && !scheduler->records.is_broken;) {
    run_round(scheduler, round);
    const Speed speed = check_speed(scheduler, plan->slowdown_limit);
    const bool counts = !speed.is_throttled || repeats >= plan->most_repeats;
    record(&scheduler->records, "round", "",
           "{\"slowdown\": %.4f, \"measured\": %s, \"throttled\": %s, \"counts\": %s, \"khz\": %ld}", speed.slowdown,
           speed.is_measured ? "true" : "false", speed.is_throttled ? "true" : "false", counts ? "true" : "false",
           current_kilohertz(scheduler->reference_core));
    if (counts) {
      round++;
    } else {
      repeats++;
      cool_down(scheduler);
    }
  }
}

// The mask stays as it was asked for, so that a core that is parked just now can join in once there is work.
static void choose_cores(Scheduler *scheduler) {
  const MeasurementPlan *plan = &scheduler->plan;
  const CoreSet *asked = wake_and_pin(&plan->cores)         ? &plan->cores
                         : wake_and_pin(&plan->spare_cores) ? &plan->spare_cores
                                                            : NULL;
  CoreSet awake = {0};
  add_allowed_cores(&awake, 0);
  scheduler->cores = asked ? *asked : awake;
  scheduler->reference_core = last_core(&awake);
}

bool run_schedule(const char *folder, const char *library_folder, FILE *records) {
  Scheduler scheduler = {.records = {records}};
  const bool has_plan = read_measurement_plan(folder, library_folder, &scheduler.plan);
  if (has_plan) {
    choose_cores(&scheduler);
    scheduler.cool_reference_ms = reference_milliseconds(scheduler.reference_core);
    wake_and_pin(&scheduler.cores);
    for (int i = 0; i < scheduler.plan.engine_count; i++) prepare_engine(&scheduler, i, folder);
    run_rounds(&scheduler);
    for (int i = 0; i < scheduler.plan.engine_count; i++)
      if (scheduler.children[i].name) stop_child(&scheduler.children[i]);
    record(&scheduler.records, "done", "", "null");
  } else {
    record(&scheduler.records, "error", "", "this runner cannot read its plan; it may be from another edgekit");
  }
  free_measurement_plan(&scheduler.plan);
  return has_plan && !scheduler.records.is_broken;
}
