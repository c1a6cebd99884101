// libweft-preload.so, which a container names in LD_PRELOAD.
//
// A dynamic loader ends the process if a preloaded library needs a symbol or a version that the
// image lacks. So this library needs nothing: all of its references are weak, and it links against
// no other. It names libweft-container.so, which does the hosting, as an auxiliary filter
// (DT_AUXILIARY). glibc loads such a library if it can and goes on if it cannot, and musl ignores
// the entry.
//
// Every process in the container loads this. Only one that calls listen() is taken for a server,
// and hears why it is not hosted.

#include <sys/syscall.h>

#include <atomic>
#include <string_view>

// These are declared here because the C library's headers would make the references strong.
extern "C" {
[[gnu::weak]] void* dlsym(void* handle, const char* name);
[[gnu::weak]] long syscall(long number, ...);
// Only glibc has this.
[[gnu::weak]] const char* gnu_get_libc_version();
// libweft-container.so defines this.
[[gnu::weak]] void weft_note_listening();
}

namespace {

#define WEFT_UNHOSTED(reason) "weft: the server runs on its own kernel threads: " reason "\n"

constexpr std::string_view kNotGlibc =
    WEFT_UNHOSTED("its C library is not glibc, as in Alpine's images; use an image with glibc");
constexpr std::string_view kOldGlibc =
    WEFT_UNHOSTED("its glibc is older than 2.28; use a newer image");
constexpr std::string_view kMissing = WEFT_UNHOSTED(
    "libweft-container.so is not beside libweft-preload.so; mount the whole folder that has both");

// `version` is of the form 2.17, or 2.17.90.
bool isBefore228(const char* version) {
  if (version[0] != '2' || version[1] != '.') return false;
  int minor = 0;
  for (const char* digit = version + 2; *digit >= '0' && *digit <= '9'; ++digit) {
    minor = 10 * minor + (*digit - '0');
  }
  return minor < 28;
}

void sayWhyUnhosted() {
  static constinit std::atomic<bool> hasSaid = false;
  if (hasSaid.exchange(true)) return;
  const std::string_view* line = &kNotGlibc;
  if (&gnu_get_libc_version != nullptr) {
    line = isBefore228(gnu_get_libc_version()) ? &kOldGlibc : &kMissing;
  }
  syscall(SYS_write, 2L, line->data(), line->size());
}

}  // namespace

extern "C" int listen(int socket, int backlog) {
  // Before 2.34, glibc has dlsym() in a library that the program may not have loaded.
  void* const nextHandle = reinterpret_cast<void*>(-1L);
  void* const next = &dlsym != nullptr ? dlsym(nextHandle, "listen") : nullptr;
  const long result = next != nullptr ? reinterpret_cast<decltype(&listen)>(next)(socket, backlog)
                                      : syscall(SYS_listen, long{socket}, long{backlog});
  if (result != 0) return -1;
  if (&weft_note_listening != nullptr) {
    weft_note_listening();
  } else {
    sayWhyUnhosted();
  }
  return 0;
}
