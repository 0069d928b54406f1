#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"

enum { READ_BYTES = 1 << 16, LOG_TAIL_BYTES = 2000, CANNOT_START = 127 };

// In the app this is a copy of a process with many threads, so it makes only system calls.
static _Noreturn void become_engine(const EnginePlan *engine, const char *folder, int socket, int log) {
  prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  if (dup2(socket, STDIN_FILENO) >= 0 && dup2(socket, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
      !chdir(folder))
    execv(engine->command[0], engine->command);
  _exit(CANNOT_START);
}

Child start_child(const EnginePlan *engine, const char *folder, double timeout_s, Records *records) {
  char log_name[256];
  snprintf(log_name, sizeof log_name, "%s.log", engine->name);
  Child child = {engine->name, records, timeout_s * 1e3, .socket = -1, .log_path = join_path(folder, log_name)};
  const int log = child.log_path ? open(child.log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644) : -1;
  // A socket and not pipes, because writing to it can be told not to raise SIGPIPE.
  int ends[2] = {-1, -1};
  const int process = log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
  if (process == 0) become_engine(engine, folder, ends[1], log);
  if (process < 0) {
    record(records, "log", child.name, "%s", strerror(errno));
    record(records, "failed", child.name, "{\"status\": %d}", CANNOT_START << 8);
  }
  child.process = process < 0 ? 0 : process;
  child.socket = ends[0];
  if (ends[1] >= 0) close(ends[1]);
  if (log >= 0) close(log);
  return child;
}

static int reap(Child *child) {
  int status = 0;
  while (waitpid(child->process, &status, 0) < 0 && errno == EINTR) continue;
  child->process = 0;
  return status;
}

static void record_log_tail(const Child *child) {
  FILE *log = fopen(child->log_path, "r");
  if (!log) return;
  fseek(log, -LOG_TAIL_BYTES, SEEK_END);
  char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, log) > 0;)
    record(child->records, "log", child->name, "%.*s", (int)strcspn(line, "\n"), line);
  free(line);
  fclose(log);
}

typedef enum { REPLIED, CLOSED, GAVE_UP } Outcome;

static Outcome await_reply(Child *child) {
  const double deadline = now_milliseconds() + child->timeout_ms;
  for (size_t size = 0; !child->records->is_broken && now_milliseconds() < deadline; show_life(child->records)) {
    if (poll(&(struct pollfd){child->socket, POLLIN, 0}, 1, HEARTBEAT_MS) <= 0) continue;
    if (child->capacity < size + READ_BYTES) {
      char *grown = realloc(child->reply, 2 * size + READ_BYTES);
      if (!grown) return GAVE_UP;
      child->reply = grown;
      child->capacity = 2 * size + READ_BYTES;
    }
    const ssize_t count = read(child->socket, child->reply + size, READ_BYTES);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return CLOSED;
    size += (size_t)count;
    if (child->reply[size - 1] == '\n') {
      child->reply[size - 1] = '\0';
      return REPLIED;
    }
  }
  return GAVE_UP;
}

const char *ask_child(Child *child, const char *format, ...) {
  if (!child->process) return NULL;
  char request[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(request, sizeof request - 1, format, arguments);
  va_end(arguments);
  const size_t length = strlen(request);
  request[length] = '\n';
  const Outcome outcome = send(child->socket, request, length + 1, MSG_NOSIGNAL) < 0 ? CLOSED : await_reply(child);
  if (outcome == REPLIED) return child->reply;

  if (outcome == GAVE_UP) kill(child->process, SIGKILL);
  const int status = reap(child);
  record_log_tail(child);
  record(child->records, "failed", child->name, "{\"status\": %d, \"timed_out\": %s}", status,
         outcome == GAVE_UP ? "true" : "false");
  return NULL;
}

void stop_child(Child *child) {
  if (child->process) {
    kill(child->process, SIGKILL);
    reap(child);
  }
  if (child->socket >= 0) close(child->socket);
  free(child->log_path);
  free(child->reply);
}
