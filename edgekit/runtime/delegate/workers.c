#include "workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

// After this many spins a thread yields, in case the one that it waits for has no core.
enum { SPINS_BEFORE_YIELD = 2000 };

struct Workers {
  pthread_mutex_t turn, lock;
  pthread_cond_t wake;
  atomic_bool is_active;
  bool is_closing;
  atomic_int next_number;

  // Read only after taking a task, when the caller cannot yet have moved on to the next job.
  Task *task;
  const void *job;
  int task_count;
  atomic_int untaken, unfinished;

  int count;
  pthread_t threads[];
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

static bool take_tasks(Workers *workers, int number) {
  bool took_any = false;
  for (int left = atomic_load(&workers->untaken); left > 0;) {
    if (!atomic_compare_exchange_weak(&workers->untaken, &left, left - 1)) continue;
    workers->task(workers->job, workers->task_count - left, number);
    atomic_fetch_sub(&workers->unfinished, 1);
    left = atomic_load(&workers->untaken);
    took_any = true;
  }
  return took_any;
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
    for (int spins = 0; atomic_load(&workers->is_active); relax(&spins))
      if (take_tasks(workers, number)) spins = 0;
  }
}

Workers *workers_create(int count) {
  Workers *workers = calloc(1, sizeof *workers + count * sizeof(pthread_t));
  if (!workers) return NULL;
  pthread_mutex_init(&workers->turn, NULL);
  pthread_mutex_init(&workers->lock, NULL);
  pthread_cond_init(&workers->wake, NULL);
  atomic_store(&workers->next_number, 1);
  workers->count = 1;
  while (workers->count < count && !pthread_create(&workers->threads[workers->count], NULL, work, workers))
    workers->count++;
  return workers;
}

void workers_destroy(Workers *workers) {
  if (!workers) return;
  pthread_mutex_lock(&workers->lock);
  workers->is_closing = true;
  pthread_cond_broadcast(&workers->wake);
  pthread_mutex_unlock(&workers->lock);
  for (int i = 1; i < workers->count; i++) pthread_join(workers->threads[i], NULL);
  pthread_cond_destroy(&workers->wake);
  pthread_mutex_destroy(&workers->lock);
  pthread_mutex_destroy(&workers->turn);
  free(workers);
}

int workers_count(const Workers *workers) { return workers->count; }

void workers_begin(Workers *workers) {
  if (workers->count == 1) return;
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
  workers->task_count = task_count;
  atomic_store(&workers->unfinished, task_count);
  atomic_store(&workers->untaken, task_count);
  take_tasks(workers, 0);
  for (int spins = 0; atomic_load(&workers->unfinished) > 0;) relax(&spins);
}
