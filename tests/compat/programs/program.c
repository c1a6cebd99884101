/* A C application that is compiled against a release's header, and then run with today's library.
 * It may use only what the oldest release has. It exits with status 1 at the first thing that is
 * wrong. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/c.h>

#define CHECK(condition)                                              \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      _Exit(1);                                                       \
    }                                                                 \
  } while (0)

enum { kThreads = 20, kRounds = 50, kMillisecond = 1000000 };

/* The objects lie side by side, so one that has outgrown its released size damages the next. */
struct Shared {
  weft_mutex mutex;
  weft_condition started;
  weft_shared_mutex sharedMutex;
  weft_spin_lock spinLock;
  weft_semaphore permit;
  weft_wait_group finished;
  weft_key key;
  int mayStart;
  int counts[4];
};

/* This loses counts unless a lock keeps other threads out. */
static void increment(int* count) {
  const int before = *count;
  weft_yield();
  *count = before + 1;
}

static void work(void* argument) {
  struct Shared* shared = argument;
  int own = 0;
  CHECK(weft_key_set(shared->key, &own) == 0);

  weft_mutex_lock(&shared->mutex);
  while (!shared->mayStart) weft_condition_wait(&shared->started, &shared->mutex, WEFT_FOREVER);
  weft_mutex_unlock(&shared->mutex);

  for (int round = 0; round < kRounds; ++round) {
    weft_mutex_lock(&shared->mutex);
    increment(&shared->counts[0]);
    weft_mutex_unlock(&shared->mutex);

    weft_shared_mutex_lock(&shared->sharedMutex);
    increment(&shared->counts[1]);
    weft_shared_mutex_unlock(&shared->sharedMutex);

    CHECK(weft_semaphore_acquire(&shared->permit, WEFT_FOREVER) == 0);
    increment(&shared->counts[2]);
    weft_semaphore_release(&shared->permit, 1);

    weft_spin_lock_lock(&shared->spinLock);
    ++shared->counts[3];
    weft_spin_lock_unlock(&shared->spinLock);
  }
  CHECK(weft_key_get(shared->key) == &own);
  weft_wait_group_done(&shared->finished);
}

static void wake(void* thread) { weft_signal(*(weft_thread*)thread); }

static void start(void* argument) {
  struct Shared* shared = argument;
  weft_thread threads[kThreads];
  shared->key = weft_key_create(NULL);
  weft_semaphore_release(&shared->permit, 1);
  weft_wait_group_add(&shared->finished, kThreads);
  for (int index = 0; index < kThreads; ++index) {
    CHECK(weft_create_with_class(&threads[index], 0, work, shared, WEFT_FOREVER) == 0);
  }
  CHECK(weft_join(threads[0], kMillisecond) == ETIMEDOUT);

  weft_mutex_lock(&shared->mutex);
  shared->mayStart = 1;
  weft_condition_notify_all(&shared->started);
  weft_mutex_unlock(&shared->mutex);
  CHECK(weft_wait_group_wait(&shared->finished, WEFT_FOREVER) == 0);
  for (int index = 0; index < kThreads; ++index)
    CHECK(weft_join(threads[index], WEFT_FOREVER) == 0);

  weft_thread self = weft_self();
  CHECK(weft_block(kMillisecond) == ETIMEDOUT);
  CHECK(weft_run_blocking(wake, &self) == 0);
  CHECK(weft_block(WEFT_FOREVER) == 0);
  CHECK(weft_start() == EBUSY && weft_last_error()[0] != '\0');
}

int main(void) {
  static struct Shared shared;
  CHECK(weft_run(start, &shared) == 0);
  for (int index = 0; index < 4; ++index) CHECK(shared.counts[index] == kThreads * kRounds);
  return 0;
}
