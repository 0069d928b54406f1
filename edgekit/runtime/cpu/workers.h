// A pool of threads. They spin between the layers of an inference, which are too short to sleep
// through, and sleep soon after, which leaves the cores to XNNPACK.
//
// Each starts on its own share of a job's tasks. That is the same part of the image in every layer, so its inputs are
// in its own cache. Then it helps the others, so that a little core, or a thread with no core, holds up no one.
#pragma once

typedef struct Workers Workers;

enum { MAX_THREADS = 256 };

// `worker` is below workers_count(), and no two running tasks have the same.
typedef void Task(const void *job, int task, int worker);

// `count` includes the calling thread. Null if memory runs out. The pool also works in a forked child.
Workers *workers_create(int count);
void workers_destroy(Workers *workers);
int workers_count(const Workers *workers);

// Call workers_run only between these two. Interpreters that share a delegate take turns.
void workers_begin(Workers *workers);
void workers_end(Workers *workers);

void workers_run(Workers *workers, Task *task, const void *job, int task_count);
