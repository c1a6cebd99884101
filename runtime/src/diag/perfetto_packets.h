#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace weft::detail {

// Encodes a trace in Perfetto's own format: a protocol buffer `Trace`, whose packets each hold a
// `TrackDescriptor` or a `TrackEvent`. Any run of whole packets is a trace, so a file of them needs
// no ending. The Tracer owns it, and one thread calls it at a time.
//
// Times are nanoseconds on CLOCK_BOOTTIME. Text must be UTF-8. Describe a track before its events.
class PerfettoPackets {
 public:
  // Any number but zero, and no two tracks of a trace have the same.
  using Track = std::uint64_t;

  struct Argument {
    std::string_view name;
    std::uint64_t value;
  };

  void describeProcess(Track track, int pid, std::string_view name);
  void describeTrack(Track track, Track parent, std::string_view name);
  void describeCounter(Track track, Track parent, std::string_view name);

  // The slices of a track nest.
  void beginSlice(Track track, std::int64_t time, std::string_view name,
                  std::initializer_list<Argument> arguments = {});
  void endSlice(Track track, std::int64_t time);
  void markInstant(Track track, std::int64_t time, std::string_view name);
  void setCounter(Track track, std::int64_t time, std::int64_t value);

  std::string_view bytes() const { return bytes_; }
  void clear() { bytes_.clear(); }

 private:
  std::string bytes_;
};

}  // namespace weft::detail
