#include "process.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// In the app this is a copy of a process with many threads, so it makes only system calls.
static _Noreturn void become(char *const *command, const char *folder, int socket, int log) {
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
#endif
  if (dup2(socket, STDIN_FILENO) >= 0 && dup2(socket, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
      !chdir(folder))
    execv(command[0], command);
  _exit(CANNOT_START);
}

// A socket and not pipes, because writing to it can be told not to raise SIGPIPE.
static bool open_sockets(int ends[2]) {
#ifdef __APPLE__
  return !socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && !fcntl(ends[0], F_SETFD, FD_CLOEXEC) &&
         !fcntl(ends[1], F_SETFD, FD_CLOEXEC);
#else
  return !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
#endif
}

Process start_process(char *const *command, const char *folder, const char *log_path) {
  const int log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  int ends[2] = {-1, -1};
  const int id = log < 0 || !open_sockets(ends) ? -1 : fork();
  if (id == 0) become(command, folder, ends[1], log);
  if (id < 0 && ends[0] >= 0) close(ends[0]);
  if (ends[1] >= 0) close(ends[1]);
  if (log >= 0) close(log);
  return id < 0 ? (Process){0} : (Process){id, .input = ends[0], .output = ends[0]};
}

bool send_to_process(const Process *process, const char *bytes, size_t size) {
  return send((int)process->input, bytes, size, MSG_NOSIGNAL) >= 0;
}

int read_from_process(const Process *process, char *bytes, int most, int timeout_ms) {
  if (poll(&(struct pollfd){(int)process->output, POLLIN, 0}, 1, timeout_ms) <= 0) return NOTHING_YET;
  const ssize_t count = read((int)process->output, bytes, (size_t)most);
  return count >= 0 ? (int)count : errno == EINTR ? NOTHING_YET : 0;
}

int end_process(Process *process, bool by_force) {
  if (by_force) kill(process->id, SIGKILL);
  int status = 0;
  while (waitpid(process->id, &status, 0) < 0 && errno == EINTR) continue;
  close((int)process->output);
  *process = (Process){0};
  return status;
}

void rest(int milliseconds) { poll(NULL, 0, milliseconds); }
#endif
