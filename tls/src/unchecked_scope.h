#pragma once

// ThreadSanitizer's runtime defines these. They cover reads too.
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);

namespace weft::detail {

// Keeps a program's ThreadSanitizer from checking the calling thread, which has it on its stack
// around calls to OpenSSL. OpenSSL keeps buffers for each kernel thread, which the user threads of
// a core use in turn, and the sanitizer would take that for a race.
class UncheckedScope {
 public:
  UncheckedScope() {
    if (&AnnotateIgnoreWritesBegin != nullptr) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  }
  UncheckedScope(const UncheckedScope&) = delete;
  UncheckedScope& operator=(const UncheckedScope&) = delete;
  ~UncheckedScope() {
    if (&AnnotateIgnoreWritesEnd != nullptr) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  }
};

}  // namespace weft::detail
