#include "child.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

enum { READ_BYTES = 1 << 16, LOG_TAIL_BYTES = 2000 };

Child start_child(const EnginePlan *engine, const char *folder, double timeout_s, Records *records) {
  char log_name[256];
  snprintf(log_name, sizeof log_name, "%s.log", engine->name);
  Child child = {engine->name, records, timeout_s * 1e3, .log_path = join_path(folder, log_name)};
  if (child.log_path) child.process = start_process(engine->command, folder, child.log_path);
  if (!child.process.id) {
    record(records, "log", child.name, "%s", strerror(errno));
    record(records, "failed", child.name, "{\"status\": %d}", CANNOT_START << 8);
  }
  return child;
}

static void record_log_tail(const Child *child) {
  FILE *log = fopen(child->log_path, "r");
  if (!log) return;
  fseek(log, -LOG_TAIL_BYTES, SEEK_END);
  char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, log) > 0;)
    record(child->records, "log", child->name, "%.*s", (int)strcspn(line, "\r\n"), line);
  free(line);
  fclose(log);
}

typedef enum { REPLIED, CLOSED, GAVE_UP } Outcome;

static Outcome await_reply(Child *child) {
  const double deadline = now_milliseconds() + child->timeout_ms;
  for (size_t size = 0; !child->records->is_broken && now_milliseconds() < deadline; show_life(child->records)) {
    if (child->capacity < size + READ_BYTES) {
      char *grown = realloc(child->reply, 2 * size + READ_BYTES);
      if (!grown) return GAVE_UP;
      child->reply = grown;
      child->capacity = 2 * size + READ_BYTES;
    }
    const int count = read_from_process(&child->process, child->reply + size, READ_BYTES, HEARTBEAT_MS);
    if (count == NOTHING_YET) continue;
    if (!count) return CLOSED;
    size += (size_t)count;
    if (child->reply[size - 1] == '\n') {
      child->reply[size - 1] = '\0';
      return REPLIED;
    }
  }
  return GAVE_UP;
}

const char *ask_child(Child *child, const char *format, ...) {
  if (!child->process.id) return NULL;
  char request[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(request, sizeof request - 1, format, arguments);
  va_end(arguments);
  const size_t length = strlen(request);
  request[length] = '\n';
  const Outcome outcome = send_to_process(&child->process, request, length + 1) ? await_reply(child) : CLOSED;
  if (outcome == REPLIED) return child->reply;

  const int status = end_process(&child->process, outcome == GAVE_UP);
  record_log_tail(child);
  record(child->records, "failed", child->name, "{\"status\": %d, \"timed_out\": %s}", status,
         outcome == GAVE_UP ? "true" : "false");
  return NULL;
}

void stop_child(Child *child) {
  if (child->process.id) end_process(&child->process, true);
  free(child->log_path);
  free(child->reply);
}
