#ifdef _WIN32
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

enum { LONGEST_PATH = 4096 };

// Empty if it does not fit.
static wchar_t *widened(const char *path, wchar_t wide[LONGEST_PATH]) {
  if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, LONGEST_PATH)) *wide = 0;
  return wide;
}

void *dlopen(const char *path, int) {
  // A library that is named by its path finds its own dependencies beside it.
  const DWORD flags = strpbrk(path, "/\\") ? LOAD_WITH_ALTERED_SEARCH_PATH : 0;
  return LoadLibraryExW(widened(path, (wchar_t[LONGEST_PATH]){0}), NULL, flags);
}

void *dlsym(void *library, const char *name) { return (void *)GetProcAddress(library, name); }

char *dlerror(void) {
  static char text[32];
  snprintf(text, sizeof text, "Windows error %lu", GetLastError());
  return text;
}

FILE *fopen_like_posix(const char *path, const char *mode) {
  if (!strcmp(path, "/dev/null")) path = "NUL";
  return _wfopen(widened(path, (wchar_t[LONGEST_PATH]){0}), *mode == 'w' ? L"wbN" : L"rbN");
}

ssize_t getline(char **line, size_t *capacity, FILE *file) {
  size_t length = 0;
  for (int character = 0; character != '\n' && (character = fgetc(file)) != EOF;) {
    if (length + 2 > *capacity) {
      char *longer = realloc(*line, 2 * length + 128);
      if (!longer) return -1;
      *line = longer;
      *capacity = 2 * length + 128;
    }
    (*line)[length++] = (char)character;
    (*line)[length] = '\0';
  }
  return length ? (ssize_t)length : -1;
}

char *strsep(char **text, const char *separators) {
  char *word = *text;
  if (word && (*text = strpbrk(word, separators))) *(*text)++ = '\0';
  return word;
}

static HANDLE open_process(int id) {
  return OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_SET_INFORMATION, FALSE,
                     id ? (DWORD)id : GetCurrentProcessId());
}

int sched_getaffinity(int process, size_t, cpu_set_t *cores) {
  HANDLE handle = open_process(process);
  const bool is_read = GetProcessAffinityMask(handle, (DWORD_PTR *)cores, &(DWORD_PTR){0});
  CloseHandle(handle);
  return is_read ? 0 : -1;
}

int sched_setaffinity(int process, size_t, const cpu_set_t *cores) {
  HANDLE handle = open_process(process);
  const bool is_set = SetProcessAffinityMask(handle, *(const DWORD_PTR *)cores);
  CloseHandle(handle);
  return is_set ? 0 : -1;
}
#endif
