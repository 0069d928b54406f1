#include "process.h"

#ifdef _WIN32
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

enum { LONGEST_COMMAND = 32767, PIPE_BYTES = 1 << 20, CRASHED = 11 };

// A plan's words hold no quotes, which Windows' names cannot, and do not end in a backslash.
static bool join_command(char *const *command, char line[LONGEST_COMMAND]) {
  int length = 0;
  for (; *command && length < LONGEST_COMMAND; command++)
    length += snprintf(line + length, (size_t)(LONGEST_COMMAND - length), "\"%s\" ", *command);
  return length < LONGEST_COMMAND;
}

// Only a named pipe can be read with a timeout.
static HANDLE open_output(SECURITY_ATTRIBUTES *inherited, HANDLE *childs_end) {
  static int count;
  char name[64];
  snprintf(name, sizeof name, "\\\\.\\pipe\\edgekit-%lu-%d", GetCurrentProcessId(), count++);
  const DWORD mode = PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
  HANDLE own_end = CreateNamedPipeA(name, mode, PIPE_REJECT_REMOTE_CLIENTS, 1, 0, PIPE_BYTES, 0, NULL);
  *childs_end = CreateFileA(name, GENERIC_WRITE, 0, inherited, OPEN_EXISTING, 0, NULL);
  return own_end;
}

// An engine ends by itself when its stdin closes, as it does when this process ends.
Process start_process(char *const *command, const char *folder, const char *log_path) {
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, .bInheritHandle = TRUE};
  STARTUPINFOA start = {.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES};
  HANDLE input = NULL, output = open_output(&inherited, &start.hStdOutput);
  CreatePipe(&start.hStdInput, &input, &inherited, 0);
  SetHandleInformation(input, HANDLE_FLAG_INHERIT, 0);
  start.hStdError = CreateFileA(log_path, GENERIC_WRITE, FILE_SHARE_READ, &inherited, CREATE_ALWAYS, 0, NULL);
  char line[LONGEST_COMMAND];
  PROCESS_INFORMATION made;
  const bool has_started =
      join_command(command, line) && CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, folder, &start, &made);
  CloseHandle(start.hStdInput);
  CloseHandle(start.hStdOutput);
  CloseHandle(start.hStdError);
  if (has_started) {
    CloseHandle(made.hThread);
    return (Process){(int)made.dwProcessId, (intptr_t)made.hProcess, (intptr_t)input, (intptr_t)output};
  }
  CloseHandle(input);
  CloseHandle(output);
  errno = ENOEXEC;
  return (Process){0};
}

bool send_to_process(const Process *process, const char *bytes, size_t size) {
  return WriteFile((HANDLE)process->input, bytes, (DWORD)size, &(DWORD){0}, NULL);
}

int read_from_process(const Process *process, char *bytes, int most, int timeout_ms) {
  HANDLE pipe = (HANDLE)process->output;
  OVERLAPPED reading = {0};
  DWORD count = 0;
  if (!ReadFile(pipe, bytes, (DWORD)most, NULL, &reading)) {
    if (GetLastError() != ERROR_IO_PENDING) return 0;
    if (WaitForSingleObject(pipe, (DWORD)timeout_ms) != WAIT_OBJECT_0) CancelIo(pipe);
  }
  if (GetOverlappedResult(pipe, &reading, &count, TRUE)) return count ? (int)count : NOTHING_YET;
  return GetLastError() == ERROR_OPERATION_ABORTED ? NOTHING_YET : 0;
}

int end_process(Process *process, bool by_force) {
  HANDLE handle = (HANDLE)process->handle;
  if (by_force) TerminateProcess(handle, 1);
  DWORD code = 0;
  WaitForSingleObject(handle, INFINITE);
  GetExitCodeProcess(handle, &code);
  CloseHandle(handle);
  CloseHandle((HANDLE)process->input);
  CloseHandle((HANDLE)process->output);
  *process = (Process){0};
  // An exception ends a process with a code far above those that a program returns.
  return code > 255 ? CRASHED : (int)code << 8;
}

void rest(int milliseconds) { Sleep((DWORD)milliseconds); }
#endif
