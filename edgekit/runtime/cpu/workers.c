#include "workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

// After this many spins a thread yields, in case the one that it waits for has no core.
enum { SPINS_BEFORE_YIELD = 2000 };
enum { CACHE_LINE = 64 };
// Waking a thread takes about as long, and in a loop the next inference starts sooner.
static const double LINGER_MILLISECONDS = 0.05;

// The tasks that a thread has yet to take, as two halves of one word: the first, and the one after the last.
typedef struct {
  alignas(CACHE_LINE) _Atomic uint64_t tasks;
  pthread_t thread;
} Share;

struct Workers {
  void *memory;  // in which it lies, aligned
  pthread_mutex_t turn, lock;
  pthread_cond_t wake;
  atomic_bool is_active;
  bool is_closing;
  atomic_int next_number;
  int count, started;
  atomic_int process;  // whose threads these are; negative while it starts them

  // Read only after taking a task, when the caller cannot yet have moved on to the next job.
  alignas(CACHE_LINE) Task *task;
  const void *job;
  atomic_int unfinished;

  Share shares[];
};

static void relax(int *spins) {
  if (*spins < SPINS_BEFORE_YIELD) ++*spins;
  else sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static bool has_tasks(uint64_t tasks) { return (uint32_t)tasks < tasks >> 32; }

// The owner takes from the front, and others from the back.
static int drain(Workers *workers, int owner, int number) {
  _Atomic uint64_t *share = &workers->shares[owner].tasks;
  int done = 0;
  for (uint64_t tasks = atomic_load(share); has_tasks(tasks);) {
    const uint64_t rest = owner == number ? tasks + 1 : tasks - (1ull << 32);
    if (!atomic_compare_exchange_weak(share, &tasks, rest)) continue;
    workers->task(workers->job, (int)(owner == number ? (uint32_t)tasks : rest >> 32), number);
    tasks = atomic_load(share);
    done++;
  }
  return done;
}

static void take_tasks(Workers *workers, int number) {
  int done = 0;
  for (int i = 0; i < workers->count; i++) done += drain(workers, (number + i) % workers->count, number);
  atomic_fetch_sub(&workers->unfinished, done);
}

static bool becomes_active(Workers *workers) {
  const double end = now_milliseconds() + LINGER_MILLISECONDS;
  for (int spins = 0; !atomic_load(&workers->is_active); relax(&spins))
    if (now_milliseconds() > end) return false;
  return true;
}

static void *work(void *argument) {
  Workers *workers = argument;
  const int number = atomic_fetch_add(&workers->next_number, 1);
  for (;;) {
    pthread_mutex_lock(&workers->lock);
    while (!atomic_load(&workers->is_active) && !workers->is_closing) pthread_cond_wait(&workers->wake, &workers->lock);
    const bool is_closing = workers->is_closing;
    pthread_mutex_unlock(&workers->lock);
    if (is_closing) return NULL;
    for (int spins = 0; atomic_load(&workers->is_active) || becomes_active(workers); relax(&spins))
      if (has_tasks(atomic_load(&workers->shares[number].tasks))) {
        take_tasks(workers, number);
        spins = 0;
      }
  }
}

// Shares with no thread are done by the others, so the count stays if the system refuses one.
static void start_threads(Workers *workers) {
  pthread_mutex_init(&workers->turn, NULL);
  pthread_mutex_init(&workers->lock, NULL);
  pthread_cond_init(&workers->wake, NULL);
  atomic_store(&workers->is_active, false);
  atomic_store(&workers->next_number, 1);
  for (int i = 0; i < workers->count; i++) atomic_store(&workers->shares[i].tasks, 0);
  workers->started = 1;
  while (workers->started < workers->count &&
         !pthread_create(&workers->shares[workers->started].thread, NULL, work, workers))
    workers->started++;
  atomic_store(&workers->process, getpid());
}

// A forked child has none of the threads, and its locks are as those left them. Its first user starts anew.
static void adopt_after_fork(Workers *workers) {
  const int process = getpid();
  for (int owner, spins = 0; (owner = atomic_load(&workers->process)) != process; relax(&spins))
    if (owner != -process && atomic_compare_exchange_strong(&workers->process, &owner, -process))
      start_threads(workers);
}

Workers *workers_create(int count) {
  const size_t bytes = sizeof(Workers) + count * sizeof(Share);
  char *memory = calloc(bytes + CACHE_LINE, 1);
  if (!memory) return NULL;
  Workers *workers = (Workers *)(memory + -(uintptr_t)memory % CACHE_LINE);
  workers->memory = memory;
  workers->count = count;
  start_threads(workers);
  return workers;
}

void workers_destroy(Workers *workers) {
  if (workers && atomic_load(&workers->process) == getpid()) {
    pthread_mutex_lock(&workers->lock);
    workers->is_closing = true;
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
    for (int i = 1; i < workers->started; i++) pthread_join(workers->shares[i].thread, NULL);
    pthread_cond_destroy(&workers->wake);
    pthread_mutex_destroy(&workers->lock);
    pthread_mutex_destroy(&workers->turn);
  }
  if (workers) free(workers->memory);
}

int workers_count(const Workers *workers) { return workers->count; }

void workers_begin(Workers *workers) {
  if (workers->count == 1) return;
  adopt_after_fork(workers);
  pthread_mutex_lock(&workers->turn);
  pthread_mutex_lock(&workers->lock);
  atomic_store(&workers->is_active, true);
  pthread_cond_broadcast(&workers->wake);
  pthread_mutex_unlock(&workers->lock);
}

void workers_end(Workers *workers) {
  if (workers->count == 1) return;
  atomic_store(&workers->is_active, false);
  pthread_mutex_unlock(&workers->turn);
}

void workers_run(Workers *workers, Task *task, const void *job, int task_count) {
  if (workers->count == 1) {
    for (int i = 0; i < task_count; i++) task(job, i, 0);
    return;
  }
  workers->task = task;
  workers->job = job;
  atomic_store(&workers->unfinished, task_count);
  for (uint64_t i = 0, count = (uint64_t)workers->count; i < count; i++)
    atomic_store(&workers->shares[i].tasks, task_count * i / count | task_count * (i + 1) / count << 32);
  take_tasks(workers, 0);
  for (int spins = 0; atomic_load(&workers->unfinished) > 0;) relax(&spins);
}
