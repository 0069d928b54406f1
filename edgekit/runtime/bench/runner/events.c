#include "events.h"

#include "output.h"

typedef struct {
  const char *source;
  int index;  // a node; for XNNPACK and MNN, a position among their own operators
  char name[256];
  double milliseconds;
} Event;

static Event *events;
static int count, capacity, place;

void add_event(const char *source, int index, const char *name, double milliseconds) {
  if (place == count) {
    if (count == capacity) events = resize(events, (size_t)(capacity = 2 * capacity + 64) * sizeof *events);
    events[count++] = (Event){source, index};
    snprintf(events[place].name, sizeof events->name, "%s", name);
  }
  events[place++].milliseconds += milliseconds;
}

int events_place(void) { return place; }
void wind_events_back(int earlier) { place = earlier; }

void print_and_clear_events(void) {
  fputc('[', replies);
  for (const Event *event = events; event < events + count; event++) {
    fprintf(replies, "%s{\"source\": \"%s\", \"index\": %d, \"ms\": %.6f, \"name\": ", event > events ? ", " : "",
            event->source, event->index, event->milliseconds);
    print_json_string(event->name);
    fputc('}', replies);
  }
  fputc(']', replies);
  count = place = 0;
}
