/* Weft for C. Each function behaves as the C++ one that it is named after, whose header has the
 * details, and may be called from user threads and plain kernel threads alike.
 *
 * A function that returns int gives 0 or an errno value, unless it says otherwise. Timeouts are
 * nanoseconds from now; when one runs out the result is ETIMEDOUT. */
#ifndef WEFT_C_H_
#define WEFT_C_H_

#include <stddef.h>
#include <stdint.h>

#include "weft/detail/errno_address.h"
#include "weft/detail/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As a timeout: none. */
#define WEFT_FOREVER INT64_MAX

/* ---- The runtime. Its settings come from the WEFT_* environment variables. ---- */

/* EINVAL for a bad setting, EBUSY if one is running, EIO if the arbiter or the kernel refuses. */
WEFT_API int weft_start(void);
/* Waits for every user thread to end. EINVAL without weft_start(), EDEADLK on a user thread or
 * in its weft_run_blocking(). */
WEFT_API int weft_stop(void);
/* Starts, runs main(argument) on a user thread, and stops. */
WEFT_API int weft_run(void (*main)(void*), void* argument);
/* The cause and remedy of the calling thread's last EINVAL, EBUSY, EDEADLK, EIO or ENOMEM from a
 * function that is not a lock's. Valid until its next. */
WEFT_API const char* weft_last_error(void);

/* ---- Threads ---- */

/* All zero names no thread. */
typedef struct weft_thread {
  uint64_t opaque[2];
} weft_thread;

/* Classes below these are the core policy's. */
#define WEFT_EXCLUSIVE_CLASS 62
#define WEFT_BACKGROUND_CLASS 63

/* `thread` may be null. It is written when the new thread may already have ended, so that one must
 * neither read nor free it. EAGAIN if there is no room; EINVAL without a runtime or for a bad
 * class. */
WEFT_API int weft_create(weft_thread* thread, void (*function)(void*), void* argument);
/* The same for a class, waiting up to `timeout` for room before it gives EAGAIN. It does not wait
 * for ever where that is hopeless, and weft_last_error() then says why. */
WEFT_API int weft_create_with_class(weft_thread* thread, int threadClass, void (*function)(void*),
                                    void* argument, int64_t timeout);
/* EINVAL if the thread is the caller, or was left behind by fork(). */
WEFT_API int weft_join(weft_thread thread, int64_t timeout);
WEFT_API weft_thread weft_self(void);
/* Nonzero if both name the same thread. */
WEFT_API int weft_equal(weft_thread a, weft_thread b);
WEFT_API void weft_yield(void);
WEFT_API int weft_block(int64_t timeout);
WEFT_API void weft_signal(weft_thread thread);
WEFT_API void weft_sleep(int64_t duration);
WEFT_API void weft_set_name(const char* name);
WEFT_API void weft_report_latency(int64_t latency);
WEFT_API int weft_run_blocking(void (*function)(void*), void* argument);

/* ---- Storage per thread ---- */

typedef struct weft_key {
  uint64_t id;
  void (*destroy)(void*);
} weft_key;

/* `destroy`, unless null, gets each thread's non-null value as it ends. Keys need no freeing,
 * but a thread keeps an entry for each until it ends or sets the value to null. */
WEFT_API weft_key weft_key_create(void (*destroy)(void*));
/* Null until the calling thread sets it. */
WEFT_API void* weft_key_get(weft_key key);
WEFT_API int weft_key_set(weft_key key, void* value);

/* ---- Locks and conditions ----
 * All-zero bytes are a valid start: unlocked, no permits, a count of zero. Call the destroy
 * function before freeing one that another thread has used. A try function gives EBUSY. */

typedef struct weft_spin_lock {
  uint64_t opaque[1];
} weft_spin_lock;
WEFT_API void weft_spin_lock_lock(weft_spin_lock* lock);
WEFT_API int weft_spin_lock_try_lock(weft_spin_lock* lock);
WEFT_API void weft_spin_lock_unlock(weft_spin_lock* lock);

typedef struct weft_mutex {
  uint64_t opaque[4];
} weft_mutex;
WEFT_API void weft_mutex_lock(weft_mutex* mutex);
WEFT_API int weft_mutex_try_lock(weft_mutex* mutex);
WEFT_API int weft_mutex_lock_for(weft_mutex* mutex, int64_t timeout);
WEFT_API void weft_mutex_unlock(weft_mutex* mutex);
WEFT_API void weft_mutex_destroy(weft_mutex* mutex);

typedef struct weft_shared_mutex {
  uint64_t opaque[12];
} weft_shared_mutex;
WEFT_API void weft_shared_mutex_lock(weft_shared_mutex* mutex);
WEFT_API int weft_shared_mutex_try_lock(weft_shared_mutex* mutex);
WEFT_API void weft_shared_mutex_unlock(weft_shared_mutex* mutex);
WEFT_API void weft_shared_mutex_lock_shared(weft_shared_mutex* mutex);
WEFT_API int weft_shared_mutex_try_lock_shared(weft_shared_mutex* mutex);
WEFT_API void weft_shared_mutex_unlock_shared(weft_shared_mutex* mutex);
WEFT_API void weft_shared_mutex_destroy(weft_shared_mutex* mutex);

typedef struct weft_condition {
  uint64_t opaque[4];
} weft_condition;
WEFT_API int weft_condition_wait(weft_condition* condition, weft_mutex* mutex, int64_t timeout);
WEFT_API void weft_condition_notify_one(weft_condition* condition);
WEFT_API void weft_condition_notify_all(weft_condition* condition);
WEFT_API void weft_condition_destroy(weft_condition* condition);

typedef struct weft_semaphore {
  uint64_t opaque[4];
} weft_semaphore;
WEFT_API int weft_semaphore_acquire(weft_semaphore* semaphore, int64_t timeout);
WEFT_API void weft_semaphore_release(weft_semaphore* semaphore, size_t count);
WEFT_API void weft_semaphore_destroy(weft_semaphore* semaphore);

typedef struct weft_wait_group {
  uint64_t opaque[4];
} weft_wait_group;
WEFT_API void weft_wait_group_add(weft_wait_group* group, size_t count);
WEFT_API void weft_wait_group_done(weft_wait_group* group);
WEFT_API int weft_wait_group_wait(weft_wait_group* group, int64_t timeout);
WEFT_API void weft_wait_group_destroy(weft_wait_group* group);

/* ---- I/O ----
 * A call that may wait takes a timeout, and a stop source or null. It gives ECANCELED once that has
 * been asked to stop, and EINVAL if it has to wait and no runtime is running. A `count` is set
 * after an error too, and may be null for a write. */

struct iovec;  /* NOLINT(readability-identifier-naming) */
struct pollfd; /* NOLINT(readability-identifier-naming) */

/* Ends the I/O calls that it is passed to, from any thread. Create gives null if out of memory. No
 * call may be using one that is destroyed. */
typedef struct weft_stop_source weft_stop_source;
WEFT_API weft_stop_source* weft_stop_source_create(void);
WEFT_API void weft_stop_source_request_stop(weft_stop_source* stop);
WEFT_API void weft_stop_source_destroy(weft_stop_source* stop);

/* Stands for a weft::Descriptor, and may be copied as a file descriptor's number may. All zero is
 * none, which the functions that make one leave after an error. Close each exactly once. */
typedef struct weft_descriptor {
  void* opaque;
} weft_descriptor;

/* Takes `fd` over, or closes it on failure. */
WEFT_API int weft_adopt(weft_descriptor* descriptor, int fd);
/* The number, for calls such as getsockname(); -1 for none. */
WEFT_API int weft_fd(weft_descriptor descriptor);
WEFT_API int weft_read_ahead(weft_descriptor descriptor);
WEFT_API int weft_close(weft_descriptor descriptor);

/* weft/net.h lists the forms of `address`. These give EINVAL for any other, ENXIO if no host has
 * the name, and EAGAIN if the name service gave no answer. weft_last_error() explains every
 * failure. */
WEFT_API int weft_listen(weft_descriptor* listener, const char* address, int64_t timeout,
                         const weft_stop_source* stop);
WEFT_API int weft_dial(weft_descriptor* connection, const char* address, int64_t timeout,
                       const weft_stop_source* stop);
WEFT_API int weft_listen_datagrams(weft_descriptor* socket, const char* address, int64_t timeout,
                                   const weft_stop_source* stop);
WEFT_API int weft_dial_datagrams(weft_descriptor* socket, const char* address, int64_t timeout,
                                 const weft_stop_source* stop);
WEFT_API int weft_accept(weft_descriptor listener, weft_descriptor* connection, int64_t timeout,
                         const weft_stop_source* stop);

/* A count of 0 without an error is the end of the stream. */
WEFT_API int weft_read(weft_descriptor descriptor, void* buffer, size_t size, size_t* count,
                       int64_t timeout, const weft_stop_source* stop);
WEFT_API int weft_write(weft_descriptor descriptor, const void* data, size_t size, size_t* count,
                        int64_t timeout, const weft_stop_source* stop);
WEFT_API int weft_write_parts(weft_descriptor descriptor, const struct iovec* parts,
                              size_t partCount, size_t* count, int64_t timeout,
                              const weft_stop_source* stop);

/* The first `size` bytes of `storage` are a struct sockaddr of some family. */
typedef struct weft_socket_address {
  uint64_t storage[16];
  uint32_t size;
} weft_socket_address;
/* EMSGSIZE if the datagram was cut to fit. */
WEFT_API int weft_receive_from(weft_descriptor socket, void* buffer, size_t size, size_t* count,
                               weft_socket_address* sender, int64_t timeout,
                               const weft_stop_source* stop);
WEFT_API int weft_send_to(weft_descriptor socket, const void* data, size_t size,
                          const weft_socket_address* receiver, int64_t timeout,
                          const weft_stop_source* stop);

/* Gives 0 once at least one `revents` is set. */
WEFT_API int weft_wait_ready(struct pollfd* descriptors, size_t descriptorCount, int64_t timeout,
                             const weft_stop_source* stop);

/* Create gives EINVAL for a signal that cannot be caught, and EBUSY if another set has it. */
typedef struct weft_signal_set weft_signal_set;
WEFT_API int weft_signal_set_create(weft_signal_set** set, const int* signals, size_t signalCount);
WEFT_API int weft_signal_set_wait(weft_signal_set* set, int* number, int64_t timeout,
                                  const weft_stop_source* stop);
WEFT_API void weft_signal_set_destroy(weft_signal_set* set);

#ifdef __cplusplus
}
#endif

#endif /* WEFT_C_H_ */
