// What edgekit uses of POSIX and Linux, and MinGW lacks. The build includes this in every source.
#pragma once

#include <direct.h>
#include <io.h>
#include <process.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utime.h>

enum { RTLD_LOCAL, RTLD_NOW };
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
char *dlerror(void);

// Takes UTF-8 and POSIX's modes, and changes no line ends.
#define fopen fopen_like_posix
FILE *fopen_like_posix(const char *path, const char *mode);

ssize_t getline(char **line, size_t *capacity, FILE *file);
char *strsep(char **text, const char *separators);

// These are for a whole process, and its first 64 cores.
typedef struct cpu_set cpu_set_t;
int sched_getaffinity(int process, size_t size, cpu_set_t *cores);
int sched_setaffinity(int process, size_t size, const cpu_set_t *cores);

#define lstat stat
#define mkdir(path, mode) _mkdir(path)
#define utimensat(folder, path, times, flags) _utime(path, NULL)
#define madvise(memory, size, advice) ((void)0)
