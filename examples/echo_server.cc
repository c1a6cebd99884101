// echo_server [PORT]: a TCP echo server on loopback, with a user thread for each connection.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <weft/weft.h>

#include <array>
#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <string_view>

namespace {

using namespace std::chrono_literals;

void echo(weft::Descriptor& client) {
  std::array<std::byte, 1024> buffer;
  for (;;) {
    const auto received = client.read(buffer);
    if (received.value == 0) return;
    if (!client.write(std::span(buffer).first(received.value))) return;
  }
}

weft::Descriptor listenOn(std::uint16_t port) {
  auto [listener, error] = weft::Descriptor::socket(AF_INET, SOCK_STREAM);
  if (error) throw std::system_error(error, "cannot open a socket");
  // Accepted connections inherit this.
  const int on = 1;
  ::setsockopt(listener.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);

  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::bind(listener.fd(), name, size) != 0 || ::listen(listener.fd(), SOMAXCONN) != 0) {
    throw std::system_error(errno, std::system_category(), "cannot listen; try another port");
  }
  // This program takes all its input through accept() and read(), so Weft may fetch it early.
  if (const auto refusal = listener.readAhead())
    throw std::system_error(refusal, "cannot read ahead");
  ::getsockname(listener.fd(), name, &size);
  std::printf("%d\n", ntohs(address.sin_port));
  std::fflush(stdout);
  return std::move(listener);
}

void serve(std::uint16_t port) {
  weft::Descriptor listener = listenOn(port);
  for (;;) {
    if (auto [client, error] = listener.accept(); !error) {
      weft::createThreadOrWait([client = std::move(client)]() mutable { echo(client); });
    } else {
      // Most likely out of descriptors, until a client leaves.
      std::fprintf(stderr, "echo_server: cannot accept: %s\n", error.message().c_str());
      weft::sleep(100ms);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view text = argc > 1 ? argv[1] : "0";
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  if (error != std::errc() || end != text.end()) {
    throw std::invalid_argument("give a port up to 65535, or none for a free one");
  }
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
  weft::run([port] { serve(port); });
} catch (const std::exception& error) {
  std::fprintf(stderr, "echo_server: %s\n", error.what());
  return 1;
}
