#include "host/interpose/wrapping.h"

#include <dlfcn.h>

#include <string_view>

#include "support/error.h"

namespace weft::host {

void* findNext(const char* name) {
  // Older C libraries answer an unversioned lookup of the condition functions with obsolete ones.
  const bool condition = std::string_view(name).starts_with("pthread_cond_");
  void* function = condition ? ::dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : nullptr;
  if (function == nullptr) function = ::dlsym(RTLD_NEXT, name);
  WEFT_CHECK(function != nullptr, "the C library lacks a function that the host library wraps");
  return function;
}

}  // namespace weft::host
