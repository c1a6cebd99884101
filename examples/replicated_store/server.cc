#include "server.h"

#include <cstdio>

#include "connection.h"

namespace store {
namespace {

using namespace std::chrono_literals;
using Client = Connection<weft::Descriptor>;

// Gives each client a thread, on which `serve` is called.
template <typename Serve>
void acceptClients(weft::Descriptor& listener, int mostClients, const Serve& serve) {
  const std::string refusal = errorReply("ERR too many clients; raise --max_clients");
  weft::Semaphore seats(mostClients);
  for (;;) {
    auto [socket, error] = listener.accept();
    if (error) {
      // Most likely out of descriptors, until a client leaves.
      std::fprintf(stderr, "replicated_store: cannot accept: %s\n", error.message().c_str());
      weft::sleep(100ms);
    } else if (!seats.tryAcquire()) {
      std::ignore = socket.write(std::as_bytes(std::span(refusal)), 0s);
    } else {
      // While the cores are full, new clients wait in the listener's queue.
      weft::createThreadOrWait([&, socket = std::move(socket)]() mutable {
        Client client(std::move(socket));
        serve(client);
        seats.release();
      });
    }
  }
}

// Has `answer` fill in the replies to what the client has sent, until it leaves.
template <typename Answer>
void converse(Client& client, const Answer& answer) {
  while (client.receive()) {
    for (std::span<Request> requests; !(requests = client.takeRequests()).empty();) {
      answer(requests);
      if (!client.sendReplies()) return;
    }
  }
}

std::string infoReply() {
  const weft::Statistics now = weft::statistics();
  return stringReply("cores:" + std::to_string(weft::heldCores().size()) +
                     "\r\nbusy_us:" + std::to_string((now.totalTime - now.idleTime) / 1us) +
                     "\r\nthreads_created:" + std::to_string(now.threadsCreated) + "\r\n");
}

// Gives each request a thread. They start in order, and wait for the backups side by side.
void answerAsPrimary(Primary<WeftThreads>& primary, std::span<Request> requests) {
  weft::WaitGroup unanswered;
  weft::Semaphore turn(1);
  for (Request& request : requests) {
    turn.acquire();
    // A read must see the client's earlier writes.
    if (!request.isWrite()) unanswered.wait();
    if (request.command == Command::kInfo) request.reply = infoReply();
    if (request.command == Command::kReplicate) request.reply = errorReply("ERR this is a primary");

    const auto handle = [&] {
      const auto ticket = primary.start(request);
      turn.release();
      primary.finish(ticket);
      unanswered.done();
    };
    unanswered.add();
    // When the cores are full, this thread does the work. It reads no more meanwhile, so overload
    // slows the clients down and loses nothing.
    if (!weft::createThread(handle)) handle();
  }
  unanswered.wait();
}

struct Backup {
  Table<weft::Mutex> table;
  // The one client that may write.
  std::atomic<const Client*> primary{nullptr};
};

// A backup waits for nobody, and must keep the primary's order, so it needs no further threads.
void answerAsBackup(Backup& backup, const Client& client, Request& request) {
  if (request.command == Command::kInfo) {
    request.reply = infoReply();
  } else if (request.command == Command::kReplicate) {
    // A new primary is empty, so its backups must be.
    const Client* nobody = nullptr;
    const bool isFree = backup.primary.compare_exchange_strong(nobody, &client);
    const bool accepted = isFree && backup.table.bytes() == 0;
    if (isFree && !accepted) backup.primary = nullptr;
    request.reply =
        accepted ? std::string(kOk) : errorReply("ERR this backup has a primary or data");
  } else if (!request.isWrite()) {
    backup.table.apply(request);
  } else if (backup.primary == &client) {
    backup.table.apply(request);
    // The PING that ends the batch is answered instead.
    request.reply.clear();
  } else {
    request.reply = errorReply("READONLY this is a backup; write to the primary");
  }
}

}  // namespace

void runPrimary(weft::Descriptor& listener, int mostClients, Primary<WeftThreads>& primary) {
  acceptClients(listener, mostClients, [&](Client& client) {
    converse(client, [&](std::span<Request> requests) { answerAsPrimary(primary, requests); });
  });
}

void runBackup(weft::Descriptor& listener, int mostClients) {
  Backup backup;
  acceptClients(listener, mostClients, [&](Client& client) {
    converse(client, [&](std::span<Request> requests) {
      for (Request& request : requests) answerAsBackup(backup, client, request);
    });
    if (backup.primary == &client) backup.primary = nullptr;
  });
}

}  // namespace store
