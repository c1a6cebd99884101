#include <weft/c.h>

enum { kThreads = 20 };

static weft_mutex mutex;
static int count;

static void addOne(void* unused) {
  (void)unused;
  weft_mutex_lock(&mutex);
  const int before = count;
  weft_yield();
  count = before + 1;
  weft_mutex_unlock(&mutex);
}

/* 0 if user threads run, and take turns. */
int countWithThreads(void) {
  if (weft_start() != 0) return 1;
  for (int thread = 0; thread < kThreads; ++thread) {
    if (weft_create(NULL, addOne, NULL) != 0) return 2;
  }
  return weft_stop() == 0 && count == kThreads ? 0 : 3;
}
