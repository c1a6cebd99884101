#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <thread>

#include "cores/core.h"
#include "diag/perfetto_packets.h"
#include "diag/trace_buffer.h"
#include "support/file_descriptor.h"
#include "weft/config.h"

namespace weft::detail {

// The kernel thread that moves the cores' events to the file of Config::trace. No core waits for
// the disk, and a process that is killed loses only what was still in the buffers. The Runtime
// owns it, and nobody else calls it.
class Tracer {
 public:
  using Cores = std::span<const std::unique_ptr<Core>>;

  // Gives each core a buffer, so the cores must start after this and stop before the destructor.
  // Null if no trace is wanted, or if another process is writing to that file, which is then said
  // on standard error. Throws std::runtime_error if the file cannot be written.
  static std::unique_ptr<Tracer> start(const Config& config, Cores cores);

  ~Tracer();

 private:
  using Track = PerfettoPackets::Track;

  struct CoreTrace {
    TraceBuffer buffer;
    Track track = 0;
    std::string name;
    // Set when the track is described, which is at its first event.
    bool isDescribed = false;
  };

  Tracer(support::FileDescriptor file, const Config& config, Cores cores);

  void run();
  // False once the trace has ended.
  bool flush();
  void encode(CoreTrace& core);
  void encodeRun(Track track, const TraceEvent& run);
  std::int64_t countDrops() const;
  std::int64_t now() const;
  void writePackets();
  bool append();
  void end(const std::string& reason);

  const support::FileDescriptor file_;
  const std::string path_;
  const std::uint64_t mostBytes_;
  // What to add to a time on Clock to get Perfetto's.
  const std::int64_t clockOffset_;
  std::deque<CoreTrace> cores_;
  PerfettoPackets packets_;
  std::uint64_t bytesWritten_ = 0;
  std::int64_t dropped_ = 0;
  bool hasEnded_ = false;
  // A futex.
  std::atomic<std::uint32_t> stop_{0};
  std::thread thread_;
};

}  // namespace weft::detail
