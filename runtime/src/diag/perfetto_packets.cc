#include "diag/perfetto_packets.h"

namespace weft::detail {
namespace {

using Track = PerfettoPackets::Track;

// Field numbers and values from Perfetto's perfetto_trace.proto.
enum TraceField { kPacket = 1 };
enum PacketField { kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11, kTrackDescriptor = 60 };
enum DescriptorField { kUuid = 1, kTrackName = 2, kProcess = 3, kParentUuid = 5, kCounter = 8 };
enum ProcessField { kPid = 1, kProcessName = 6 };
enum EventField { kAnnotation = 4, kType = 9, kTrackUuid = 11, kName = 23, kCounterValue = 30 };
enum AnnotationField { kUnsignedValue = 3, kAnnotationName = 10 };
enum EventType { kSliceBegin = 1, kSliceEnd = 2, kInstant = 3, kCounterEvent = 4 };

// Appends fields in the wire format of protocol buffers.
class Fields {
 public:
  explicit Fields(std::string& bytes) : bytes_(bytes) {}

  void number(int field, std::uint64_t value) {
    varint(field << 3);
    varint(value);
  }

  void text(int field, std::string_view value) {
    varint(field << 3 | kHasLength);
    varint(value.size());
    bytes_.append(value);
  }

  // A message, whose fields `fill` appends.
  template <typename Fill>
  void message(int field, Fill fill) {
    varint(field << 3 | kHasLength);
    // Nearly all are short enough for a length of one byte.
    bytes_.push_back(0);
    const std::size_t start = bytes_.size();
    fill();
    const std::size_t length = bytes_.size() - start;
    if (length < kMoreFollow) {
      bytes_[start - 1] = static_cast<char>(length);
      return;
    }
    std::string prefix;
    Fields(prefix).varint(length);
    bytes_.replace(start - 1, 1, prefix);
  }

 private:
  static constexpr int kHasLength = 2;
  static constexpr std::uint64_t kMoreFollow = 0x80;

  void varint(std::uint64_t value) {
    for (; value >= kMoreFollow; value >>= 7) {
      bytes_.push_back(static_cast<char>(value | kMoreFollow));
    }
    bytes_.push_back(static_cast<char>(value));
  }

  std::string& bytes_;
};

template <typename Fill>
void addDescriptor(std::string& bytes, Track track, Fill fill) {
  Fields fields(bytes);
  fields.message(kPacket, [&] {
    fields.message(kTrackDescriptor, [&] {
      fields.number(kUuid, track);
      fill(fields);
    });
  });
}

template <typename Fill>
void addEvent(std::string& bytes, Track track, std::int64_t time, EventType type, Fill fill) {
  Fields fields(bytes);
  fields.message(kPacket, [&] {
    fields.number(kTimestamp, time);
    // Events need one. No packet depends on an earlier one of its sequence, so any will do.
    fields.number(kSequenceId, 2);
    fields.message(kTrackEvent, [&] {
      fields.number(kType, type);
      fields.number(kTrackUuid, track);
      fill(fields);
    });
  });
}

}  // namespace

void PerfettoPackets::describeProcess(Track track, int pid, std::string_view name) {
  addDescriptor(bytes_, track, [&](Fields& fields) {
    fields.message(kProcess, [&] {
      fields.number(kPid, pid);
      fields.text(kProcessName, name);
    });
  });
}

void PerfettoPackets::describeTrack(Track track, Track parent, std::string_view name) {
  addDescriptor(bytes_, track, [&](Fields& fields) {
    fields.number(kParentUuid, parent);
    fields.text(kTrackName, name);
  });
}

void PerfettoPackets::describeCounter(Track track, Track parent, std::string_view name) {
  addDescriptor(bytes_, track, [&](Fields& fields) {
    fields.number(kParentUuid, parent);
    fields.text(kTrackName, name);
    fields.message(kCounter, [] {});
  });
}

void PerfettoPackets::beginSlice(Track track, std::int64_t time, std::string_view name,
                                 std::initializer_list<Argument> arguments) {
  addEvent(bytes_, track, time, kSliceBegin, [&](Fields& fields) {
    fields.text(kName, name);
    for (const Argument& argument : arguments) {
      fields.message(kAnnotation, [&] {
        fields.text(kAnnotationName, argument.name);
        fields.number(kUnsignedValue, argument.value);
      });
    }
  });
}

void PerfettoPackets::endSlice(Track track, std::int64_t time) {
  addEvent(bytes_, track, time, kSliceEnd, [](Fields&) {});
}

void PerfettoPackets::markInstant(Track track, std::int64_t time, std::string_view name) {
  addEvent(bytes_, track, time, kInstant, [&](Fields& fields) { fields.text(kName, name); });
}

void PerfettoPackets::setCounter(Track track, std::int64_t time, std::int64_t value) {
  addEvent(bytes_, track, time, kCounterEvent,
           [&](Fields& fields) { fields.number(kCounterValue, value); });
}

}  // namespace weft::detail
