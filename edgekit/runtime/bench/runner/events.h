// The timed ops of one profiled run.
#pragma once

// `source` must outlive the run. If the log was wound back, the time is added to that of the event at this place.
void add_event(const char *source, int index, const char *name, double milliseconds);

// Winding back to a place before each pass of a loop sums the passes.
int events_place(void);
void wind_events_back(int place);

void print_and_clear_events(void);
