#include "grant/bare_arbiter.h"

#include <atomic>
#include <thread>

#include "bench/vocabulary.h"
#include "daemon/os/cpus_file.h"
#include "support/interruption.h"
#include "support/time_slice.h"

namespace weft::bench {

using namespace std::chrono_literals;
using support::formatCpuList;

constexpr int kClients = 2;

struct BareArbiter::State {
  struct alignas(64) Mailbox {
    std::atomic<bool> wanted = false;
    std::atomic<bool> waiting = false;
    std::atomic<bool> mustRelease = false;
    Bell granted;
  };

  Bell changed;
  std::array<Mailbox, kClients> mailboxes;
};

// An application's side of the bare arbiter. An Actor's process owns it, and both of that process's
// threads call it.
class BareArbiter::Client final : public arbiter::CoreSource {
 public:
  Client(const BareArbiter& owner, int index)
      : owner_(owner), mailbox_(owner.state_->mailboxes.at(index)), group_(owner.appGroup(index)) {
    if (!owner_.hierarchy_.moveProcess(::getpid(), group_ + "/rest")) {
      support::throwErrno("cannot join " + group_);
    }
  }

  int maxCores() const override { return 1; }

  void setRequestedCores(const arbiter::CoreRequest& request) override {
    mailbox_.wanted = request != arbiter::CoreRequest{};
    owner_.state_->changed.ring();
  }

  std::optional<arbiter::Grant> blockUntilCoreAvailable() override {
    if (!registered_) registered_ = owner_.hierarchy_.moveThread(::gettid(), group_ + "/thread");
    mailbox_.waiting = true;
    owner_.state_->changed.ring();
    mailbox_.granted.wait();
    return arbiter::Grant{owner_.core_};
  }

  bool mustReleaseCore() const noexcept override { return mailbox_.mustRelease; }
  // Nothing stops a client in an orderly way; its process is killed.
  void shutdown() noexcept override {}

 private:
  const BareArbiter& owner_;
  State::Mailbox& mailbox_;
  const std::string group_;
  bool registered_ = false;
};

BareArbiter::Group::Group(const arbiter::Hierarchy& within, std::string group,
                          const std::string& cpus, bool threaded)
    : hierarchy(within), name(std::move(group)) {
  hierarchy.giveChildrenCpusets(arbiter::parentOf(name));
  hierarchy.create(name, threaded);
  arbiter::CpusFile(hierarchy, name).set(cpus);
}

BareArbiter::Group::~Group() {
  // A task stays in its group for a moment after it has been reaped.
  for (int tries = 0; tries < 1000 && !hierarchy.remove(name); ++tries) {
    std::this_thread::sleep_for(2ms);
  }
}

BareArbiter::BareArbiter(const std::string& scope, const support::CpuList& cpus)
    : base_("/" + scope),
      reserved_(cpus.begin(), cpus.end() - 1),
      core_(cpus.back()),
      allText_(formatCpuList(cpus)),
      reservedText_(formatCpuList(reserved_)),
      coreText_(std::to_string(core_)) {
  const auto add = [&](const std::string& group, const std::string& text, bool threaded = false) {
    groups_.emplace_front(hierarchy_, group, text, threaded);
  };
  add(base_, allText_);
  add(base_ + "/unmanaged", allText_);
  add(base_ + "/core", coreText_);
  for (int client = 0; client < kClients; ++client) {
    add(appGroup(client), allText_);
    add(appGroup(client) + "/rest", allText_, /*threaded=*/true);
    add(appGroup(client) + "/thread", reservedText_, /*threaded=*/true);
  }
  process_.emplace([this] { serve(); });
}

BareArbiter::~BareArbiter() = default;

void BareArbiter::serve() const {
  support::setAffinity(reserved_);
  // The daemon does the same, so the comparison stays fair.
  support::askForShortSlices(/*nice=*/-20);
  // A CpusFile makes one write if its value changes, and none otherwise.
  std::vector<arbiter::CpusFile> unmanaged;
  std::vector<arbiter::CpusFile> threads;
  unmanaged.emplace_back(hierarchy_, base_ + "/unmanaged");
  for (int client = 0; client < kClients; ++client) {
    unmanaged.emplace_back(hierarchy_, appGroup(client) + "/rest");
    threads.emplace_back(hierarchy_, appGroup(client) + "/thread");
  }

  auto& mailboxes = state_->mailboxes;
  constexpr int kNobody = -1;
  for (int holder = kNobody;;) {
    state_->changed.wait();
    if (holder != kNobody && mailboxes[holder].waiting) {
      threads[std::exchange(holder, kNobody)].set(reservedText_);
    }
    const int next = mailboxes[0].wanted ? 0 : mailboxes[1].wanted ? 1 : kNobody;
    if (holder != kNobody) {
      if (next != holder) mailboxes[holder].mustRelease = true;
      continue;
    }
    for (auto& file : unmanaged) file.set(next == kNobody ? allText_ : reservedText_);
    if (next == kNobody || !mailboxes[next].waiting) continue;
    holder = next;
    threads[holder].set(coreText_);
    mailboxes[holder].waiting = mailboxes[holder].mustRelease = false;
    mailboxes[holder].granted.ring();
  }
}

std::unique_ptr<arbiter::CoreSource> BareArbiter::connect(int client) const {
  return std::make_unique<Client>(*this, client);
}

void BareArbiter::joinUnmanaged() const {
  if (!hierarchy_.moveProcess(::getpid(), base_ + "/unmanaged")) {
    support::throwErrno("cannot join " + base_);
  }
}

double BareArbiter::timeMove(pid_t pid) const {
  const auto start = Clock::now();
  const bool moved = hierarchy_.moveProcess(pid, base_ + "/core");
  const double micros = inMicros(Clock::now() - start);
  if (!moved || !hierarchy_.moveProcess(pid, base_ + "/unmanaged")) {
    support::throwErrno("cannot move a thread");
  }
  return micros;
}

}  // namespace weft::bench
