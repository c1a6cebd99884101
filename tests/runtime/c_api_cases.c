#include "c_api_cases.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "weft/c.h"

#define CHECK(condition) \
  if (!(condition)) return #condition

enum { kThreads = 4, kRounds = 100, kMillisecond = 1000000 };

static void increment(void* counter) { ++*(int*)counter; }
static void tryToStop(void* result) { *(int*)result = weft_stop(); }
static void tryToStopBlocking(void* result) { weft_run_blocking(tryToStop, result); }

const char* checkLifecycleInC(void) {
  int value = 0;
  CHECK(weft_create(NULL, increment, &value) == EINVAL);
  CHECK(strstr(weft_last_error(), "no Weft runtime") != NULL);
  CHECK(weft_stop() == EINVAL);
  CHECK(weft_run(increment, &value) == 0 && value == 1);
  CHECK(weft_run(tryToStop, &value) == 0 && value == EDEADLK);
  CHECK(weft_start() == 0);
  CHECK(weft_start() == EBUSY);
  weft_thread stopper;
  value = 0;
  CHECK(weft_create(&stopper, tryToStopBlocking, &value) == 0);
  CHECK(weft_join(stopper, WEFT_FOREVER) == 0 && value == EDEADLK);
  CHECK(weft_stop() == 0);
  return NULL;
}

struct Child {
  weft_key key;
  weft_thread self;
  int blockResult;
  int calls;
};

static void child(void* argument) {
  struct Child* state = argument;
  weft_set_name("child");
  state->self = weft_self();
  state->blockResult = weft_block(WEFT_FOREVER);
  weft_yield();
  weft_sleep(kMillisecond);
  weft_run_blocking(increment, &state->calls);
  if (weft_key_get(state->key) == NULL) weft_key_set(state->key, &state->calls);
}

const char* checkThreadsInC(void) {
  struct Child state = {.key = weft_key_create(increment), .blockResult = -1};
  weft_thread thread;
  CHECK(weft_create_with_class(&thread, 64, child, &state, 0) == EINVAL);
  CHECK(weft_create(&thread, child, &state) == 0);
  const int early = weft_join(thread, kMillisecond);
  weft_signal(thread);
  CHECK(weft_join(thread, WEFT_FOREVER) == 0);
  CHECK(early == ETIMEDOUT);
  CHECK(weft_equal(thread, state.self) && !weft_equal(thread, weft_self()));
  CHECK(state.blockResult == 0);
  CHECK(state.calls == 2); /* The blocking call, and the key's destructor. */
  CHECK(weft_key_get(state.key) == NULL);
  CHECK(weft_key_set(state.key, &state) == 0 && weft_key_set(state.key, NULL) == 0);
  CHECK(weft_key_get(state.key) == NULL);
  CHECK(weft_block(kMillisecond) == ETIMEDOUT);
  CHECK(weft_join(weft_self(), 0) == EINVAL);
  return NULL;
}

static struct {
  weft_spin_lock spinLock;
  weft_mutex mutex;
  weft_shared_mutex sharedMutex;
  weft_wait_group group;
  int counts[3];
} locks;

static void incrementSlowly(int* counter) {
  const int before = *counter;
  weft_yield();
  *counter = before + 1;
}

static void contend(void* unused) {
  (void)unused;
  for (int round = 0; round < kRounds; ++round) {
    weft_spin_lock_lock(&locks.spinLock);
    incrementSlowly(&locks.counts[0]);
    weft_spin_lock_unlock(&locks.spinLock);
    weft_mutex_lock(&locks.mutex);
    incrementSlowly(&locks.counts[1]);
    weft_mutex_unlock(&locks.mutex);
    weft_shared_mutex_lock(&locks.sharedMutex);
    incrementSlowly(&locks.counts[2]);
    weft_shared_mutex_unlock(&locks.sharedMutex);
  }
  weft_wait_group_done(&locks.group);
}

const char* checkLocksInC(void) {
  weft_wait_group_add(&locks.group, kThreads);
  CHECK(weft_wait_group_wait(&locks.group, 0) == ETIMEDOUT);
  for (int index = 0; index < kThreads; ++index) {
    CHECK(weft_create_with_class(NULL, 0, contend, NULL, WEFT_FOREVER) == 0);
  }
  CHECK(weft_wait_group_wait(&locks.group, WEFT_FOREVER) == 0);
  for (int index = 0; index < 3; ++index) CHECK(locks.counts[index] == kThreads * kRounds);

  CHECK(weft_spin_lock_try_lock(&locks.spinLock) == 0);
  CHECK(weft_spin_lock_try_lock(&locks.spinLock) == EBUSY);
  CHECK(weft_mutex_try_lock(&locks.mutex) == 0);
  CHECK(weft_mutex_lock_for(&locks.mutex, kMillisecond) == ETIMEDOUT);
  weft_mutex_unlock(&locks.mutex);
  weft_shared_mutex_lock_shared(&locks.sharedMutex);
  CHECK(weft_shared_mutex_try_lock_shared(&locks.sharedMutex) == 0);
  CHECK(weft_shared_mutex_try_lock(&locks.sharedMutex) == EBUSY);
  weft_shared_mutex_unlock_shared(&locks.sharedMutex);
  weft_shared_mutex_unlock_shared(&locks.sharedMutex);
  weft_mutex_destroy(&locks.mutex);
  weft_shared_mutex_destroy(&locks.sharedMutex);
  weft_wait_group_destroy(&locks.group);
  return NULL;
}

static struct {
  weft_mutex mutex;
  weft_condition condition;
  weft_semaphore semaphore;
} conditions;

static void awaitNotification(void* result) {
  weft_mutex_lock(&conditions.mutex);
  weft_semaphore_release(&conditions.semaphore, 1);
  *(int*)result = weft_condition_wait(&conditions.condition, &conditions.mutex, WEFT_FOREVER);
  weft_mutex_unlock(&conditions.mutex);
}

const char* checkConditionsInC(void) {
  static int results[2] = {-1, -1};
  weft_thread threads[2];
  CHECK(weft_semaphore_acquire(&conditions.semaphore, kMillisecond) == ETIMEDOUT);
  for (int index = 0; index < 2; ++index) {
    CHECK(weft_create(&threads[index], awaitNotification, &results[index]) == 0);
    CHECK(weft_semaphore_acquire(&conditions.semaphore, WEFT_FOREVER) == 0);
  }
  weft_mutex_lock(&conditions.mutex);
  const int timedOut = weft_condition_wait(&conditions.condition, &conditions.mutex, kMillisecond);
  weft_mutex_unlock(&conditions.mutex);
  weft_condition_notify_one(&conditions.condition);
  CHECK(weft_join(threads[0], WEFT_FOREVER) == 0);
  weft_condition_notify_all(&conditions.condition);
  CHECK(weft_join(threads[1], WEFT_FOREVER) == 0);
  CHECK(timedOut == ETIMEDOUT && results[0] == 0 && results[1] == 0);
  weft_condition_destroy(&conditions.condition);
  weft_semaphore_destroy(&conditions.semaphore);
  return NULL;
}

enum { kAddressSize = 32 };

static void describe(weft_descriptor socket, char text[kAddressSize]) {
  struct sockaddr_in address = {0};
  socklen_t size = sizeof address;
  getsockname(weft_fd(socket), (struct sockaddr*)&address, &size);
  snprintf(text, kAddressSize, "127.0.0.1:%d", ntohs(address.sin_port));
}

static void stopLater(void* stop) {
  weft_sleep(kMillisecond);
  weft_stop_source_request_stop(stop);
}

static const char* checkStreams(void) {
  weft_descriptor listener, client, server;
  char text[kAddressSize];
  size_t count = 1;
  CHECK(weft_dial(&client, "no port", WEFT_FOREVER, NULL) == EINVAL && weft_fd(client) == -1);
  CHECK(strstr(weft_last_error(), "no port: the address is not HOST:PORT") != NULL);
  CHECK(weft_read(client, text, 1, &count, 0, NULL) == EBADF && count == 0);
  CHECK(weft_listen(&listener, "localhost:0", WEFT_FOREVER, NULL) == 0);
  CHECK(weft_read_ahead(listener) == 0);
  CHECK(weft_accept(listener, &server, kMillisecond, NULL) == ETIMEDOUT);
  describe(listener, text);
  CHECK(weft_dial(&client, text, WEFT_FOREVER, NULL) == 0);
  CHECK(weft_accept(listener, &server, WEFT_FOREVER, NULL) == 0);

  weft_stop_source* stop = weft_stop_source_create();
  weft_thread stopper;
  CHECK(weft_create(&stopper, stopLater, stop) == 0);
  CHECK(weft_read(server, text, sizeof text, &count, WEFT_FOREVER, stop) == ECANCELED);
  weft_stop_source_destroy(stop);
  CHECK(weft_join(stopper, WEFT_FOREVER) == 0);

  const struct iovec parts[] = {{"he", 2}, {"llo", 3}};
  CHECK(weft_write_parts(client, parts, 2, &count, WEFT_FOREVER, NULL) == 0 && count == 5);
  CHECK(weft_read(server, text, sizeof text, &count, WEFT_FOREVER, NULL) == 0);
  CHECK(count == 5 && memcmp(text, "hello", 5) == 0);
  CHECK(weft_close(client) == 0);
  CHECK(weft_read(server, text, sizeof text, &count, WEFT_FOREVER, NULL) == 0 && count == 0);
  CHECK(weft_close(server) == 0 && weft_close(listener) == 0);
  return NULL;
}

static const char* checkDatagrams(void) {
  weft_descriptor client, server;
  weft_socket_address sender;
  char text[kAddressSize];
  size_t count = 0;
  CHECK(weft_listen_datagrams(&server, "127.0.0.1:0", WEFT_FOREVER, NULL) == 0);
  describe(server, text);
  CHECK(weft_dial_datagrams(&client, text, WEFT_FOREVER, NULL) == 0);
  CHECK(weft_write(client, "ping", 4, NULL, WEFT_FOREVER, NULL) == 0);
  CHECK(weft_receive_from(server, text, 2, &count, &sender, WEFT_FOREVER, NULL) == EMSGSIZE);
  CHECK(count == 2 && weft_send_to(server, text, count, &sender, WEFT_FOREVER, NULL) == 0);
  CHECK(weft_read(client, text, sizeof text, &count, WEFT_FOREVER, NULL) == 0);
  CHECK(count == 2 && memcmp(text, "pi", 2) == 0);
  CHECK(weft_close(server) == 0 && weft_close(client) == 0);
  return NULL;
}

static const char* checkOtherWaits(void) {
  int ends[2];
  weft_descriptor writeEnd;
  CHECK(pipe(ends) == 0 && weft_adopt(&writeEnd, ends[1]) == 0 && weft_fd(writeEnd) == ends[1]);
  struct pollfd wanted = {ends[0], POLLIN, 0};
  CHECK(weft_wait_ready(&wanted, 1, kMillisecond, NULL) == ETIMEDOUT);
  CHECK(weft_close(writeEnd) == 0);
  CHECK(weft_wait_ready(&wanted, 1, WEFT_FOREVER, NULL) == 0 && wanted.revents == POLLHUP);
  close(ends[0]);

  const int signals[] = {SIGUSR1, SIGKILL};
  weft_signal_set *set, *second;
  int number = 0;
  CHECK(weft_signal_set_create(&set, signals, 2) == EINVAL);
  CHECK(weft_signal_set_create(&set, signals, 1) == 0);
  CHECK(weft_signal_set_create(&second, signals, 1) == EBUSY);
  raise(SIGUSR1);
  CHECK(weft_signal_set_wait(set, &number, WEFT_FOREVER, NULL) == 0 && number == SIGUSR1);
  weft_signal_set_destroy(set);
  return NULL;
}

const char* checkIoInC(void) {
  const char* failure = checkStreams();
  if (failure == NULL) failure = checkDatagrams();
  return failure != NULL ? failure : checkOtherWaits();
}
