// A correct program that links Weft::clients, for check-sanitizers. The sanitizers wrap the same
// functions of the C library, and must still see the calls: here, only a pipe orders two threads.

#include <netdb.h>
#include <unistd.h>
#include <weft/clients.h>
#include <weft/future.h>
#include <weft/runtime.h>

#include <cstdlib>

namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void useBlockingCalls() {
  int ends[2];
  require(::pipe(ends) == 0);
  int data = 0;
  std::stop_source source;
  auto giver = weft::async([&] {
    ::usleep(1000);
    data = 1;
    require(::write(ends[1], "x", 1) == 1);
    source.request_stop();
  });
  char byte = 0;
  require(::read(ends[0], &byte, 1) == 1 && data == 1);
  {
    const weft::WaitLimit limit({}, source.get_token());
    require(::read(ends[0], &byte, 1) == -1 && errno == ECANCELED);
  }
  giver.get();

  // The C library refuses this family before it looks anything up.
  const addrinfo hints{.ai_family = AF_UNIX};
  addrinfo* found = nullptr;
  const weft::WaitLimit limit(std::chrono::hours(1));
  require(::getaddrinfo("localhost", nullptr, &hints, &found) == EAI_FAMILY);
}

}  // namespace

int main() {
  weft::run({.socket = "none"}, [] {
    weft::Future<void> threads[8];
    for (auto& thread : threads) thread = weft::async([] { useBlockingCalls(); });
    for (auto& thread : threads) thread.get();
  });
}
