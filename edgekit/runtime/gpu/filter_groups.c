#include "filter_groups.h"

#include <stdlib.h>
#include <string.h>

// How many of the next longest filters a filter group chooses from.
enum { SEARCH_WIDTH = 128 };

typedef struct {
  int filter, steps;
} Member;

typedef struct {
  Lengths lengths;
  int first_step, first_offset;
  int filters[];
} Header;

static int total_steps(const Lengths *lengths) {
  int total = 0;
  for (int loop = 0; loop < LOOP_COUNT; loop++) total += lengths->steps[loop];
  return total;
}

static Lengths longer_of(const Lengths *a, const Lengths *b) {
  Lengths longer;
  for (int loop = 0; loop < LOOP_COUNT; loop++) longer.steps[loop] = max_int(a->steps[loop], b->steps[loop]);
  return longer;
}

static int longest_first(const void *a, const void *b) {
  const Member *left = a, *right = b;
  return right->steps - left->steps ?: left->filter - right->filter;
}

// Moves the `group` filters of the next filter group to the front: the longest, and then whichever adds the least
// padding.
static Lengths gather_filter_group(const Lengths *lengths, Member *members, int count, int group) {
  Lengths filter_group = lengths[members->filter];
  for (int taken = 1; taken < min_int(group, count); taken++) {
    int best = taken, least_padding = INT32_MAX;
    for (int i = taken; i < min_int(count, taken + SEARCH_WIDTH); i++) {
      const Lengths joined = longer_of(&filter_group, &lengths[members[i].filter]);
      const int padding = total_steps(&joined) * group - members[i].steps;
      if (padding < least_padding) best = i, least_padding = padding;
    }
    const Member chosen = members[best];
    memmove(members + taken + 1, members + taken, (best - taken) * sizeof *members);
    members[taken] = chosen;
    filter_group = longer_of(&filter_group, &lengths[chosen.filter]);
  }
  return filter_group;
}

static int offsets_of_step(int loop) { return is_column_loop(loop) ? LANES : 1; }

static size_t count_offsets(const Lengths *lengths, int group) {
  size_t offsets = 0;
  for (int loop = 0; loop < LOOP_COUNT; loop++) offsets += (size_t)lengths->steps[loop] * offsets_of_step(loop) * group;
  return (offsets + LANES - 1) / LANES * LANES;
}

static void pack_filter(const GpuStep *step, const Frame *input, const Spread *spread, const Header *header, int member,
                        Constants *constants) {
  const Slide slide = step->layer.slide;
  const int group = step->tiling.group;
  float *weights[LOOP_COUNT];
  int *offsets[LOOP_COUNT], lanes[MAX_SIDE] = {0};
  size_t steps_before = header->first_step, offsets_before = header->first_offset;
  for (int loop = 0; loop < LOOP_COUNT; loop++) {
    weights[loop] = constants->weights + (steps_before + member) * LANES;
    offsets[loop] = constants->table + offsets_before + member * offsets_of_step(loop);
    steps_before += (size_t)header->lengths.steps[loop] * group;
    offsets_before += (size_t)header->lengths.steps[loop] * group * offsets_of_step(loop);
  }
  for (int channel = 0; channel < spread->channels; channel++) {
    const int loop = pattern_loop(&step->statistics, slide, spread->patterns[channel]),
              plane = channel * plane_vectors(input);
    if (loop) {
      for (int lane = 0, rest = step->statistics.loops.taps[loop]; rest; rest &= rest - 1)
        weights[loop][lane++] = spread_weight(spread, __builtin_ctz(rest), channel);
      *offsets[loop] = plane;
      weights[loop] += LANES * group;
      offsets[loop] += group;
      continue;
    }
    for (uint64_t rest = spread->patterns[channel]; rest; rest &= rest - 1) {
      const int tap = __builtin_ctzll(rest), column = tap % slide.width, taken = lanes[column]++;
      const size_t at = (size_t)(taken / LANES) * LANES * group + taken % LANES;
      weights[column][at] = spread_weight(spread, tap, channel);
      offsets[column][at] = plane + tap / slide.width * slide.dilation_y * input->pitch;
    }
  }
}

static bool fill_filter_groups(const GpuStep *step, const Frame *input, const Spread *spread, Member *members,
                               Lengths *filter_groups, Constants *constants) {
  const int filters = step->node->weights.filters, group = step->tiling.group, count = divide_up(filters, group);
  const size_t header_size = sizeof(Header) / sizeof(int) + group, headers = round_up(count * (int)header_size, LANES);
  size_t steps = 0, offsets = headers;
  for (int i = 0; i < count; i++) {
    filter_groups[i] = gather_filter_group(step->statistics.lengths, members + i * group, filters - i * group, group);
    steps += (size_t)total_steps(&filter_groups[i]) * group;
    offsets += count_offsets(&filter_groups[i], group);
  }
  if (offsets > INT32_MAX || !allocate_constants(constants, steps * LANES, filters, offsets)) return false;
  steps = 0, offsets = headers;
  for (int i = 0; i < count; i++) {
    Header *header = (Header *)(constants->table + i * header_size);
    *header = (Header){filter_groups[i], (int)steps, (int)offsets};
    for (int member = 0; member < min_int(group, filters - i * group); member++) {
      spread_filter(&step->node->weights, header->filters[member] = members[i * group + member].filter, spread);
      pack_filter(step, input, spread, header, member, constants);
    }
    steps += (size_t)total_steps(&filter_groups[i]) * group;
    offsets += count_offsets(&filter_groups[i], group);
  }
  return true;
}

bool pack_filter_groups(const GpuStep *step, const Frame *input, const Spread *spread, Constants *constants) {
  const int filters = step->node->weights.filters;
  Member *members = malloc(filters * sizeof *members);
  Lengths *filter_groups = malloc(filters * sizeof *filter_groups);
  for (int filter = 0; members && filter < filters; filter++)
    members[filter] = (Member){filter, total_steps(&step->statistics.lengths[filter])};
  if (members) qsort(members, filters, sizeof *members, longest_first);
  const bool is_packed =
      members && filter_groups && fill_filter_groups(step, input, spread, members, filter_groups, constants);
  free(members);
  free(filter_groups);
  return is_packed;
}
