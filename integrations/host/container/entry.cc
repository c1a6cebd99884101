// What makes the host library's objects into libweft-container.so, apart from the functions that
// stand in for other libraries.

#include <dlfcn.h>
#include <unwind.h>

#include <string>

#include "host/launch/settings.h"
#include "host/supervise/hosting_state.h"

namespace weft::host {
namespace {

// This library has an unwinder of its own, but pthread_exit() and pthread_cancel() use the image's.
// That one hands our frames to our copy, which aborts unless it has filled its table of register
// sizes. It does so when it first walks a stack by itself.
[[gnu::constructor]] void prepareUnwinder() {
  ::_Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

}  // namespace

std::string containerFolder() {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&prepareUnwinder), &library);
  // The loader made this path from $ORIGIN, so it is absolute.
  const std::string path = library.dli_fname;
  const auto slash = path.rfind('/');
  return slash != std::string::npos ? path.substr(0, slash + 1) : "./";
}

}  // namespace weft::host

// libweft-preload.so calls this after each listen().
extern "C" [[gnu::visibility("default")]] void weft_note_listening() { weft::host::noteServing(); }
