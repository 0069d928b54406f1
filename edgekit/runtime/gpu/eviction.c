#include "eviction.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device.h"

enum { NAME_BYTES = 64, KEY_DIGITS = 16 };

typedef struct {
  char name[NAME_BYTES];
  int64_t bytes;
  struct timespec used;
} Entry;

// The text after `start`, or null if it starts otherwise.
static const char *after(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

// Drafts count too, since a process that is killed leaves its own.
static bool is_program(const char *name) {
  const char *key = after(name, PROGRAM_PREFIX);
  if (!key || strspn(key, "0123456789abcdef") != KEY_DIGITS) return false;
  const char *rest = after(key + KEY_DIGITS, PROGRAM_SUFFIX);
  if (!rest || !*rest) return rest;
  return strlen(rest) == strlen(PROGRAM_DRAFT) && !strncmp(rest, PROGRAM_DRAFT, strcspn(PROGRAM_DRAFT, "X"));
}

static int oldest_first(const void *left, const void *right) {
  const struct timespec a = ((const Entry *)left)->used, b = ((const Entry *)right)->used;
  if (a.tv_sec != b.tv_sec) return a.tv_sec < b.tv_sec ? -1 : 1;
  return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static struct timespec modified(const struct stat *status) {
#ifdef _WIN32
  return (struct timespec){status->st_mtime};
#else
  return status->st_mtim;
#endif
}

// As many as memory allows.
static Entry *list_programs(const char *folder, size_t *count) {
  DIR *listing = opendir(folder);
  Entry *entries = NULL;
  size_t capacity = 0;
  *count = 0;
  for (const struct dirent *item; listing && (item = readdir(listing));) {
    if (!is_program(item->d_name)) continue;
    char path[PATH_BYTES + NAME_BYTES];
    struct stat status;
    snprintf(path, sizeof path, "%s/%s", folder, item->d_name);
    if (lstat(path, &status)) continue;
    if (*count == capacity) {
      Entry *larger = realloc(entries, (capacity = 2 * capacity + 16) * sizeof *entries);
      if (!larger) break;
      entries = larger;
    }
    entries[*count] = (Entry){.bytes = status.st_size, .used = modified(&status)};
    snprintf(entries[(*count)++].name, NAME_BYTES, "%s", item->d_name);
  }
  if (listing) closedir(listing);
  return entries;
}

void evict_programs(const char *folder, const char *used) {
  utimensat(AT_FDCWD, used, NULL, 0);
  size_t count;
  Entry *entries = list_programs(folder, &count);
  int64_t bytes = 0;
  for (size_t i = 0; i < count; i++) bytes += entries[i].bytes;
  if (bytes > CACHE_BYTES) qsort(entries, count, sizeof *entries, oldest_first);
  for (size_t i = 0; i < count && bytes > CACHE_BYTES; i++) {
    char path[PATH_BYTES + NAME_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, entries[i].name);
    if (!strcmp(path, used)) continue;
    // It fails where another process was first, and then the room is free all the same.
    unlink(path);
    bytes -= entries[i].bytes;
  }
  free(entries);
}
