#include "originals/originals.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

// The linker defines these two.
extern "C" [[gnu::visibility("hidden")]] weft::originals::Original __start_weft_originals[];
extern "C" [[gnu::visibility("hidden")]] weft::originals::Original __stop_weft_originals[];

// Every sanitizer's runtime defines it.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_set_report_path(const char*);

namespace weft::originals {
namespace {

// Before 2.36, the C library answers a lookup without a version with a function's oldest one. These
// are the functions whose oldest version on x86-64 is obsolete.
const char* versionOf(std::string_view name) {
#if defined(__x86_64__)
  if (name == "pthread_cond_wait" || name == "pthread_cond_timedwait") return "GLIBC_2.3.2";
  if (name == "timer_create") return "GLIBC_2.3.3";
  if (name.find("etaffinity") != std::string_view::npos) return "GLIBC_2.3.4";
  if (name.starts_with("posix_spawn")) return "GLIBC_2.15";
#endif
  return name == "quick_exit" ? "GLIBC_2.24" : nullptr;
}

const void* moduleOf(const void* address) {
  Dl_info found{};
  return ::dladdr(address, &found) != 0 ? found.dli_fbase : nullptr;
}

// A sanitizer wraps many of the same functions. Where ours has displaced its wrapper, ours has to
// call that, or the sanitizer would miss what the call reads, writes and synchronises.
void* displacedInterceptor(const char* name) {
  if (&__sanitizer_set_report_path == nullptr ||
      moduleOf(::dlsym(RTLD_DEFAULT, name)) != moduleOf(__start_weft_originals)) {
    return nullptr;
  }
  char interceptor[64];
  std::snprintf(interceptor, sizeof interceptor, "__interceptor_%s", name);
  void* const found = ::dlsym(RTLD_DEFAULT, interceptor);
  if (found == nullptr) ::dlerror();
  return found;
}

void* nextDefinition(const char* name) {
  void* const next = ::dlsym(RTLD_NEXT, name);
  const char* const version = versionOf(name);
  if (version == nullptr) return next;
  // A lookup with a version passes over the wrapper of another preloaded library.
  void* const current = ::dlvsym(RTLD_NEXT, name, version);
  return next == current || moduleOf(next) == moduleOf(current) ? current : next;
}

void* lookUp(Original& original) {
  void* found = displacedInterceptor(original.name);
  if (found == nullptr) found = nextDefinition(original.name);
  original.address.store(found, std::memory_order_relaxed);
  return found;
}

}  // namespace

void* Original::lookUpOrAbort() {
  if (void* const found = lookUp(*this)) return found;
  std::fprintf(stderr, "weft: cannot find %s in the C library, which must be linked dynamically\n",
               name);
  std::abort();
}

void lookUpOriginals() {
  for (Original& original : std::span(__start_weft_originals, __stop_weft_originals)) {
    // An older C library lacks a few, which its programs then do not call.
    if (lookUp(original) == nullptr) ::dlerror();
  }
}

}  // namespace weft::originals
