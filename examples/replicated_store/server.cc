#include "server.h"

#include <cstdio>

#include "connection.h"

namespace store {
namespace {

using namespace std::chrono_literals;

// A connected client. The threads of its requests own it together, through a shared_ptr. One of
// them at a time reads from it, and one at a time replies.
struct Client : Connection<weft::Descriptor> {
  Client(weft::Descriptor socket, weft::Semaphore& takenFrom)
      : Connection(std::move(socket)), seats(takenFrom) {}
  ~Client() { seats.release(); }

  // Has a permit for each further client that may connect. This client returns its own at the end.
  weft::Semaphore& seats;
  // How many more of its requests may be under way.
  weft::Semaphore window{64};
};

// Calls `serve` for each new client, on a new thread.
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
      weft::createThreadOrWait(
          [&serve, client = std::make_shared<Client>(std::move(socket), seats)] { serve(client); });
    }
  }
}

std::string infoReply() {
  const weft::Statistics now = weft::statistics();
  return stringReply("cores:" + std::to_string(weft::heldCores().size()) +
                     "\r\nbusy_us:" + std::to_string((now.totalTime - now.idleTime) / 1us) +
                     "\r\nthreads_created:" + std::to_string(now.threadsCreated) + "\r\n");
}

// A request's thread, from reading it to replying. Once the request has its place in the order, it
// starts the thread for the client's next one, so pipelined writes wait for the backups side by
// side. `previous` is the thread of the request before.
void serveRequest(Primary<WeftThreads>& primary, const std::shared_ptr<Client>& client,
                  weft::ThreadId previous) {
  while (std::optional<Request> request = client->nextRequest()) {
    const bool moreFollow = client->hasRequest();
    client->window.acquire();
    // A read must see the client's earlier writes.
    if (!request->isWrite()) weft::join(previous);
    if (request->command == Command::kInfo) request->reply = infoReply();
    if (request->command == Command::kReplicate) request->reply = errorReply("ERR not a backup");

    const auto ticket = primary.start(*request);
    const weft::ThreadId next = weft::createThread(
        [&primary, client, self = weft::thisThread()] { serveRequest(primary, client, self); });
    primary.finish(ticket);

    // Replies go out in order.
    weft::join(previous);
    client->reply(request->reply, moreFollow);
    client->window.release();
    // If the cores were full, this thread takes the next request too. Nobody has read from the
    // client meanwhile, so overload slows it down and loses nothing.
    if (next) return;
  }
  weft::join(previous);
  client->hangUp();
}

// A backup's state. runBackup() owns it, and the threads of all its clients use it at once.
struct Backup {
  Table<weft::Mutex> table;
  // The one client that may write.
  std::atomic<const Client*> primary{nullptr};
};

// A backup serves all of a client's requests on one thread. It never waits for another server, and
// it must apply the primary's writes in order.
void answerAsBackup(Backup& backup, const Client& client, Request& request) {
  if (request.command == Command::kInfo) {
    request.reply = infoReply();
  } else if (request.command == Command::kReplicate) {
    // A primary starts without data, so only a backup without data can be a copy of it.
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
    // A write gets no reply. The backup confirms the whole batch by answering the PING at its end.
    request.reply.clear();
  } else {
    request.reply = errorReply("READONLY this is a backup; write to the primary");
  }
}

}  // namespace

void runPrimary(weft::Descriptor& listener, int mostClients, Primary<WeftThreads>& primary) {
  acceptClients(listener, mostClients,
                [&](const std::shared_ptr<Client>& client) { serveRequest(primary, client, {}); });
}

void runBackup(weft::Descriptor& listener, int mostClients) {
  Backup backup;
  acceptClients(listener, mostClients, [&](const std::shared_ptr<Client>& client) {
    while (std::optional<Request> request = client->nextRequest()) {
      answerAsBackup(backup, *client, *request);
      client->reply(request->reply, client->hasRequest());
    }
    if (backup.primary == client.get()) backup.primary = nullptr;
    client->hangUp();
  });
}

}  // namespace store
