// Not for use by applications. Weft's own libraries contain the headers' inline code too. They are
// not instrumented, so there that code has to tell a program's ThreadSanitizer what it does.
#pragma once

#if defined(WEFT_NOTES_EDGES) || defined(__SANITIZE_THREAD__)
#define WEFT_MAY_HAVE_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define WEFT_MAY_HAVE_TSAN
#endif
#endif

#ifdef WEFT_MAY_HAVE_TSAN
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
#endif

// The first follows an acquire operation, and the second precedes a release operation. Only Weft's
// own build defines WEFT_NOTES_EDGES, so in a program they are empty.
#ifdef WEFT_NOTES_EDGES
#define WEFT_NOTE_ACQUIRE(address) (&__tsan_acquire != nullptr ? __tsan_acquire(address) : void())
#define WEFT_NOTE_RELEASE(address) (&__tsan_release != nullptr ? __tsan_release(address) : void())
#else
#define WEFT_NOTE_ACQUIRE(address) void()
#define WEFT_NOTE_RELEASE(address) void()
#endif
