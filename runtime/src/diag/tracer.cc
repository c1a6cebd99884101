#include "diag/tracer.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <optional>
#include <system_error>

#include "support/error.h"
#include "support/inherited_file.h"
#include "support/refusals.h"
#include "support/text.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;
using Kind = TraceEvent::Kind;

// A buffer holds this long's worth of runs of about 300 ns.
constexpr auto kFlushInterval = 5ms;

// Packets go to the file in pieces of about this size.
constexpr std::size_t kPiece = std::size_t{64} * 1024;

// Kept free for the packets that say why the trace ends.
constexpr std::size_t kLastWords = 256;

constexpr PerfettoPackets::Track kProcessTrack = 1;
constexpr PerfettoPackets::Track kDroppedTrack = 2;
constexpr PerfettoPackets::Track kFirstCoreTrack = 3;

std::int64_t measureClockOffset() {
  timespec boot{};
  const Time now = Clock::now();
  ::clock_gettime(CLOCK_BOOTTIME, &boot);
  return (std::chrono::seconds(boot.tv_sec) + Nanoseconds(boot.tv_nsec) - now.time_since_epoch())
      .count();
}

std::string trackName(const Dispatcher& core) {
  if (core.isGrantable()) return "core " + std::to_string(core.id());
  return core.isShared() ? "shared core" : "background core";
}

// A lock of this kind belongs to the process, so it keeps out a child with the same descriptor.
bool isWrittenByAnother(int fd) {
  const flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return ::fcntl(fd, F_SETLK, &whole) != 0 && (errno == EAGAIN || errno == EACCES);
}

}  // namespace

std::unique_ptr<Tracer> Tracer::start(const Config& config, Cores cores) {
  if (config.trace.empty()) return nullptr;
  support::FileDescriptor file = support::openOutputFile("WEFT_TRACE", config.trace);
  // Children inherit the variable, and that must not stop them.
  if (isWrittenByAnother(file.get())) {
    std::fprintf(stderr,
                 "weft: not tracing, because another process is writing \"%s\"; give each its own "
                 "WEFT_TRACE\n",
                 support::printable(config.trace).c_str());
    return nullptr;
  }
  return std::unique_ptr<Tracer>(new Tracer(std::move(file), config, cores));
}

Tracer::Tracer(support::FileDescriptor file, const Config& config, Cores cores)
    : file_(std::move(file)),
      path_(support::printable(config.trace)),
      mostBytes_(static_cast<std::uint64_t>(config.traceMaxMegabytes) << 20),
      clockOffset_(measureClockOffset()) {
  packets_.describeProcess(kProcessTrack, ::getpid(),
                           support::printable(program_invocation_short_name).substr(0, 255));
  packets_.describeCounter(kDroppedTrack, kProcessTrack, "dropped events");
  packets_.setCounter(kDroppedTrack, now(), 0);
  if (::ftruncate(file_.get(), 0) != 0 || !append()) {
    support::throwErrno("WEFT_TRACE: cannot write \"" + path_ + "\"");
  }
  for (const auto& core : cores) {
    CoreTrace& added = cores_.emplace_back();
    added.track = kFirstCoreTrack + cores_.size() - 1;
    added.name = trackName(core->dispatcher());
    core->setObserver(added.buffer);
  }
  thread_ = support::startThread(&Tracer::run, this);
}

Tracer::~Tracer() {
  stop_.store(1);
  futexWake(&stop_);
  thread_.join();
}

void Tracer::run() {
  ::pthread_setname_np(::pthread_self(), "weft-trace");
  // Beyond ulimit -f a write then fails, instead of killing the process.
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGXFSZ);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  for (bool isLast = false; !isLast;) {
    const Time next = Clock::now() + kFlushInterval;
    isLast = stop_.load() != 0;
    if (!flush()) return;
    futexWait(&stop_, 0, next);
  }
  if (dropped_ != 0) {
    std::fprintf(stderr, "weft: the trace \"%s\" lacks %ld events, which came too fast to write\n",
                 path_.c_str(), dropped_);
  }
}

bool Tracer::flush() {
  for (CoreTrace& core : cores_) encode(core);
  if (const std::int64_t dropped = countDrops(); dropped != dropped_) {
    dropped_ = dropped;
    packets_.setCounter(kDroppedTrack, now(), dropped);
  }
  writePackets();
  return !hasEnded_;
}

void Tracer::encode(CoreTrace& core) {
  // Held back until the next event, because a thread names itself only once it runs.
  std::optional<TraceEvent> run;
  const auto encodeHeldRun = [&] {
    if (run) encodeRun(core.track, *run);
    run.reset();
  };
  core.buffer.drain([&](const TraceEvent& event) {
    if (!std::exchange(core.isDescribed, true)) {
      packets_.describeTrack(core.track, kProcessTrack, core.name);
    }
    if (event.kind == Kind::kRename && run && run->name[0] == 0) {
      run->name = event.name;
      return;
    }
    encodeHeldRun();
    const std::int64_t time = event.time + clockOffset_;
    if (event.kind == Kind::kEnd || event.kind == Kind::kRename)
      packets_.endSlice(core.track, time);
    if (event.kind == Kind::kRun || event.kind == Kind::kRename) run = event;
    if (event.kind == Kind::kGrant || event.kind == Kind::kLentGrant) {
      packets_.beginSlice(core.track, time,
                          event.kind == Kind::kGrant ? "granted" : "granted, lent",
                          {{"cpu", static_cast<std::uint64_t>(event.cpu)}});
    }
    if (packets_.bytes().size() >= kPiece) writePackets();
  });
  encodeHeldRun();
}

void Tracer::encodeRun(Track track, const TraceEvent& run) {
  packets_.beginSlice(track, run.time + clockOffset_, describeThread(run.name, run.serial).data(),
                      {{"id", run.serial}, {"generation", run.generation}});
}

std::int64_t Tracer::countDrops() const {
  std::int64_t dropped = 0;
  for (const CoreTrace& core : cores_) dropped += core.buffer.dropped();
  return dropped;
}

std::int64_t Tracer::now() const { return Clock::now().time_since_epoch().count() + clockOffset_; }

void Tracer::writePackets() {
  if (hasEnded_) {
    packets_.clear();
  } else if (bytesWritten_ + packets_.bytes().size() + kLastWords > mostBytes_) {
    end("it has reached its limit; raise WEFT_TRACE_MAX_MB");
  } else if (!append()) {
    end(std::generic_category().message(errno));
  }
}

// Writes all the packets, or else none and sets errno.
bool Tracer::append() {
  const std::string_view bytes = packets_.bytes();
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pwrite(
        file_.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(bytesWritten_ + done)));
    if (count < 0) {
      const int error = errno;
      [[maybe_unused]] const int cut = ::ftruncate(file_.get(), static_cast<off_t>(bytesWritten_));
      errno = error;
      return false;
    }
    done += count;
  }
  bytesWritten_ += bytes.size();
  packets_.clear();
  return true;
}

void Tracer::end(const std::string& reason) {
  hasEnded_ = true;
  for (CoreTrace& core : cores_) core.buffer.close();
  packets_.clear();
  dropped_ = countDrops();
  packets_.setCounter(kDroppedTrack, now(), dropped_);
  packets_.markInstant(kProcessTrack, now(), "the trace ends early");
  append();
  std::fprintf(stderr, "weft: the trace \"%s\" ends here, with %ld events dropped so far: %s\n",
               path_.c_str(), dropped_, reason.c_str());
}

}  // namespace weft::detail
