// The little of Android's libc that edgekit uses, for 64-bit ABIs from API 26, so that building needs no NDK.
// The build makes each standard header include this one, and makes stub libraries of the names declared here.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

typedef long ssize_t;
typedef struct __sFILE FILE;
typedef struct DIR DIR;
typedef struct cpu_set cpu_set_t;
typedef long pthread_t;
typedef struct pthread_attr pthread_attr_t;

typedef struct {
  int32_t opaque[10];
} pthread_mutex_t;

typedef struct {
  int32_t opaque[12];
} pthread_cond_t;

struct timespec {
  long tv_sec, tv_nsec;
};

// arm64 and x86-64 differ in the other fields, but have these two at the same places. x86-64's is the longer.
struct stat {
  long before_size[6], st_size, before_time[4];
  struct timespec st_mtim;
  long after_time[5];
};

struct dirent {
  uint64_t d_ino;
  int64_t d_off;
  unsigned short d_reclen;
  unsigned char d_type;
  char d_name[256];
};

struct pollfd {
  int fd;
  short events, revents;
};

enum {
  AF_UNIX = 1,
  AT_FDCWD = -100,
  AT_HWCAP = 16,
  AT_HWCAP2 = 26,
  CLOCK_MONOTONIC = 1,
  EINTR = 4,
  MADV_HUGEPAGE = 14,
  MSG_NOSIGNAL = 0x4000,
  O_CLOEXEC = 02000000,
  O_CREAT = 0100,
  O_TRUNC = 01000,
  O_WRONLY = 1,
  POLLIN = 1,
  PR_SET_PDEATHSIG = 1,
  RTLD_LOCAL = 0,
  RTLD_NOW = 2,
  SEEK_END = 2,
  SIGKILL = 9,
  SOCK_CLOEXEC = 02000000,
  SOCK_STREAM = 1,
  STDERR_FILENO = 2,
  STDIN_FILENO = 0,
  STDOUT_FILENO = 1,
};

#define PTHREAD_MUTEX_INITIALIZER {{0}}
#define INFINITY __builtin_inff()
#define abs __builtin_abs
#define fabs __builtin_fabs
#define errno (*__errno())

// libdl.so
char *dlerror(void);
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);

// libm.so
double erf(double x);
double exp(double x);
float roundf(float x);
double tanh(double x);

// libc.so
extern FILE *stderr;
extern FILE *stdin;
extern FILE *stdout;
int *__errno(void);
_Noreturn void __libc_init(void *arguments, void (*unused)(void), int (*main)(int, char **), const void *structors);
_Noreturn void _exit(int status);
void *calloc(size_t count, size_t size);
int chdir(const char *path);
int clock_gettime(int clock, struct timespec *time);
int close(int descriptor);
int closedir(DIR *folder);
int dup(int descriptor);
int dup2(int descriptor, int copy);
int execv(const char *path, char *const *arguments);
_Noreturn void exit(int status);
int fclose(FILE *file);
FILE *fdopen(int descriptor, const char *mode);
int ferror(FILE *file);
int fflush(FILE *file);
FILE *fopen(const char *path, const char *mode);
int fork(void);
int fprintf(FILE *file, const char *format, ...);
int fputc(int character, FILE *file);
size_t fread(void *buffer, size_t size, size_t count, FILE *file);
void free(void *memory);
int fseek(FILE *file, long offset, int whence);
size_t fwrite(const void *buffer, size_t size, size_t count, FILE *file);
unsigned long getauxval(unsigned long type);
ssize_t getline(char **line, size_t *capacity, FILE *file);
int getpid(void);
int kill(int process, int signal);
int lstat(const char *path, struct stat *status);
int madvise(void *memory, size_t size, int advice);
void *malloc(size_t size);
void *memchr(const void *memory, int value, size_t size);
void *memcpy(void *to, const void *from, size_t size);
int memcmp(const void *left, const void *right, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *memory, int value, size_t size);
int mkdir(const char *path, unsigned mode);
int mkstemp(char *pattern);
int open(const char *path, int flags, ...);
DIR *opendir(const char *path);
int poll(struct pollfd *descriptors, unsigned count, int milliseconds);
int prctl(int option, ...);
int pthread_cond_broadcast(pthread_cond_t *condition);
int pthread_cond_destroy(pthread_cond_t *condition);
int pthread_cond_init(pthread_cond_t *condition, const long *attributes);
int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument);
int pthread_join(pthread_t thread, void **result);
int pthread_mutex_destroy(pthread_mutex_t *mutex);
int pthread_mutex_init(pthread_mutex_t *mutex, const long *attributes);
int pthread_mutex_lock(pthread_mutex_t *mutex);
int pthread_mutex_unlock(pthread_mutex_t *mutex);
void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
ssize_t read(int descriptor, void *buffer, size_t size);
struct dirent *readdir(DIR *folder);
void *realloc(void *memory, size_t size);
int rename(const char *from, const char *to);
int sched_getaffinity(int thread, size_t size, cpu_set_t *cores);
int sched_setaffinity(int thread, size_t size, const cpu_set_t *cores);
int sched_yield(void);
ssize_t send(int socket, const void *buffer, size_t size, int flags);
int snprintf(char *text, size_t size, const char *format, ...);
int socketpair(int domain, int type, int protocol, int ends[2]);
int strcmp(const char *left, const char *right);
size_t strcspn(const char *text, const char *stops);
char *strdup(const char *text);
char *strerror(int error);
size_t strlen(const char *text);
int strncmp(const char *left, const char *right, size_t most);
char *strrchr(const char *text, int character);
char *strsep(char **text, const char *separators);
size_t strspn(const char *text, const char *allowed);
char *strstr(const char *text, const char *part);
double strtod(const char *text, char **end);
long strtol(const char *text, char **end, int base);
int unlink(const char *path);
int utimensat(int folder, const char *path, const struct timespec times[2], int flags);
int vfprintf(FILE *file, const char *format, va_list arguments);
int vsnprintf(char *text, size_t size, const char *format, va_list arguments);
int waitpid(int process, int *status, int options);
ssize_t write(int descriptor, const void *buffer, size_t size);
