// The primary's rules: which writes happen, in what order, and when they may be seen.
//
// Writes travel in batches, one batch at a time. The first write to find no batch open leads a new
// one, which gathers more until the batch before it is done. The leader's own thread then calls the
// backups, and the others wait for it. Only what every backup has confirmed enters the table, so a
// read never waits and never sees a write that may yet fail.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "backup_links.h"
#include "resp.h"
#include "table.h"

namespace store {

// The primary's settings, from the command line.
struct Limits {
  // How long the backups have to confirm a batch.
  std::chrono::milliseconds timeout{1000};
  std::size_t tableBytes = std::size_t{1} << 30;
};

// The primary's table, and its writes that are under way. The program's main thread owns it. Each
// request's thread calls start() and then finish(), and any number may do so at once.
//
// `Threads` names the types Mutex, WaitGroup and Socket. The example uses Weft's; weft-bench builds
// the same code with types for kernel threads.
template <typename Threads>
class Primary {
  // Writes that go to the backups together. The threads of those writes share it.
  struct Batch {
    std::vector<Request*> writes;
    typename Threads::WaitGroup finished{1};
  };

 public:
  using Links = BackupLinks<typename Threads::Socket>;

  // What a request's thread passes from start() to finish(). A read has no batch.
  struct Ticket {
    std::shared_ptr<Batch> batch;
    bool leads = false;
  };

  Primary(Links backups, const Limits& limits) : backups_(std::move(backups)), limits_(limits) {}

  // Answers a read, or gives a write its place in the order. Call finish() soon afterwards, since
  // later writes may be waiting for this one's batch.
  Ticket start(Request& request) {
    if (!request.isWrite()) {
      table_.apply(request);
      return {};
    }
    const std::lock_guard lock(mutex_);
    const bool leads = open_ == nullptr;
    if (leads) open_ = std::make_shared<Batch>();
    open_->writes.push_back(&request);
    return {open_, leads};
  }

  // Returns when the request has its reply: within two timeouts, whatever the backups do.
  void finish(const Ticket& ticket) {
    if (ticket.leads) {
      if (closed_) closed_->finished.wait();
      {
        const std::lock_guard lock(mutex_);
        closed_ = std::move(open_);
      }
      commit(ticket.batch->writes);
      ticket.batch->finished.done();
    } else if (ticket.batch) {
      ticket.batch->finished.wait();
    }
  }

 private:
  void commit(std::vector<Request*>& writes) {
    const auto deadline = std::chrono::steady_clock::now() + limits_.timeout;
    // Some backups may have these already, so all must get them before anything newer.
    if (!unconfirmed_.empty()) {
      if (const std::string failure = backups_.deliver(deadline); !failure.empty()) {
        return fail(writes, "NOREPLICAS the write was refused: " + failure);
      }
      for (Request& write : std::exchange(unconfirmed_, {})) table_.apply(write);
    }

    refuseWhatDoesNotFit(writes);
    if (writes.empty()) return;
    backups_.post(writes);
    if (const std::string failure = backups_.deliver(deadline); !failure.empty()) {
      for (const Request* write : writes) unconfirmed_.push_back(*write);
      return fail(writes, "UNCONFIRMED the write may still take effect: " + failure);
    }
    for (Request* write : writes) table_.apply(*write);
  }

  void refuseWhatDoesNotFit(std::vector<Request*>& writes) {
    std::size_t bytes = table_.bytes();
    std::vector<Request*> fitting;
    fitting.reserve(writes.size());
    for (Request* write : writes) {
      const bool isSet = write->command == Command::kSet;
      const std::size_t more = isSet ? table_.bytesOf(write->words[1], write->words[2]) : 0;
      if (bytes + more > limits_.tableBytes) {
        write->reply = errorReply("OOM the store is full; delete keys, or raise --max_megabytes");
      } else {
        bytes += more;
        fitting.push_back(write);
      }
    }
    writes.swap(fitting);
  }

  static void fail(const std::vector<Request*>& writes, const std::string& message) {
    for (Request* write : writes) write->reply = errorReply(message);
  }

  Table<typename Threads::Mutex> table_;

  // The batch that new writes join, if there is one.
  typename Threads::Mutex mutex_;
  std::shared_ptr<Batch> open_;
  // The batch before it. Only the leader of the open batch touches this.
  std::shared_ptr<Batch> closed_;

  // Only the leader of the closed batch touches these.
  Links backups_;
  std::vector<Request> unconfirmed_;
  const Limits limits_;
};

}  // namespace store
