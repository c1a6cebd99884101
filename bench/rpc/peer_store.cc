// weft-peer-store spin|yield|block|gather THREADS BACKUP...: the example store's primary on a pool
// of kernel threads. It prints its port.
//
// Clients are dealt out to the threads, so no request is handed from one thread to another. With 0
// threads, each client has its own. In the first three modes a thread serves one client at a time,
// and waits for the backups in that way. With `gather` it is an event loop, which starts the
// requests of all its ready clients before it waits.

#include <sys/epoll.h>

#include <cstdio>
#include <deque>
#include <thread>

#include "kernel_threads.h"
#include "replicated_store/connection.h"
#include "replicated_store/primary.h"
#include "replicated_store/sockets.h"
#include "support/cpu_list.h"
#include "support/error.h"

namespace weft::bench {
namespace {

using ClientSocket = KernelThreads<Waiting::kBlock>::Socket;
using Client = store::Connection<ClientSocket>;

// Serves clients' requests on one thread of the pool, and keeps the writes that wait for the
// backups. That thread owns it and is its only caller.
template <typename Primary>
class Worker {
 public:
  explicit Worker(Primary& primary) : primary_(primary) {}

  // Waits for input from `client`, answers its reads and starts its writes. False if it has left.
  bool take(Client& client) {
    if (!client.receive()) return false;
    while (client.hasRequest()) {
      store::Request request = *client.nextRequest();
      if (request.isWrite()) {
        Write& write =
            writes_.emplace_back(Write{&client, client.hasRequest(), std::move(request)});
        write.ticket = primary_.start(write.request);
        continue;
      }
      if (!writes_.empty() && writes_.back().client == &client) finish();
      primary_.start(request);
      client.reply(request.reply, client.hasRequest());
    }
    return true;
  }

  // Waits for the writes that it has started, and answers them.
  void finish() {
    for (Write& write : writes_) {
      primary_.finish(write.ticket);
      write.client->reply(write.request.reply, write.moreFollow);
    }
    writes_.clear();
  }

 private:
  struct Write {
    Client* client;
    bool moreFollow;
    store::Request request;
    typename Primary::Ticket ticket;
  };

  Primary& primary_;
  std::deque<Write> writes_;
};

struct Pool {
  int threads = 0;
  bool gathers = false;
  // Threads with a CPU each poll for requests, as Weft's cores do.
  bool polls = false;
};

template <typename Primary>
void serveMany(Primary& primary, int epoll, Pool pool) {
  Worker worker(primary);
  std::array<epoll_event, 256> events;
  for (;;) {
    const int count = ::epoll_wait(epoll, events.data(), events.size(), pool.polls ? 0 : -1);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      auto* const client = static_cast<Client*>(event.data.ptr);
      if (!worker.take(*client)) delete client;
      if (!pool.gathers) worker.finish();
    }
    worker.finish();
  }
}

template <Waiting How>
void serve(Pool pool, std::span<char*> backups) {
  using Primary = store::Primary<KernelThreads<How>>;
  typename Primary::Links links;
  for (const char* address : backups) {
    links.add(address, typename KernelThreads<How>::Socket(store::claimBackup(address)));
  }
  // Never destroyed, since its threads never end.
  Primary& primary = *new Primary(std::move(links), {.timeout = std::chrono::seconds(10)});

  std::vector<int> epolls(pool.threads);
  for (int& epoll : epolls) {
    epoll = ::epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0) support::throwErrno("cannot open an epoll set");
    std::thread([&primary, epoll, pool] { serveMany(primary, epoll, pool); }).detach();
  }
  const int listener = store::listenOn("0");
  std::printf("%d\n", store::portOf(listener));
  std::fflush(stdout);

  for (std::size_t count = 0;; ++count) {
    const int fd = ::accept(listener, nullptr, nullptr);
    if (fd < 0) support::throwErrno("cannot accept");
    if (epolls.empty()) {
      std::thread([&primary, fd] {
        Client client{ClientSocket(fd)};
        for (Worker worker(primary); worker.take(client);) worker.finish();
      }).detach();
      continue;
    }
    epoll_event event{.events = EPOLLIN, .data = {.ptr = new Client(ClientSocket(fd))}};
    if (::epoll_ctl(epolls[count % epolls.size()], EPOLL_CTL_ADD, fd, &event) != 0) {
      support::throwErrno("cannot watch a client");
    }
  }
}

void run(std::span<char*> arguments) {
  const std::string_view mode = arguments.size() > 3 ? arguments[1] : "";
  if (mode != "spin" && mode != "yield" && mode != "block" && mode != "gather") {
    throw std::invalid_argument("usage: weft-peer-store spin|yield|block|gather THREADS BACKUP...");
  }
  Pool pool{.threads = std::stoi(arguments[2]), .gathers = mode == "gather"};
  pool.polls = pool.threads <= std::ssize(support::getAffinity());
  const auto backups = arguments.subspan(3);
  if (mode == "spin" || (pool.gathers && pool.polls)) return serve<Waiting::kSpin>(pool, backups);
  if (mode == "yield") return serve<Waiting::kYield>(pool, backups);
  serve<Waiting::kBlock>(pool, backups);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) try {
  weft::bench::run(std::span(argv, argc));
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-peer-store: %s\n", error.what());
  return 1;
}
