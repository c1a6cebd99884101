// Reads a trace back as Perfetto would, with a decoder that is not Weft's own.
#pragma once

#include <cstdint>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/files.h"

namespace weft::test {

struct Slice {
  std::string track;
  std::string name;
  // How many slices it lies within.
  std::size_t depth = 0;
  std::uint64_t begin = 0;
  // Zero if it has none.
  std::uint64_t end = 0;
  std::map<std::string, std::uint64_t> arguments;
};

class Trace {
 public:
  // Throws if the file is malformed, except that its last packet may be incomplete.
  explicit Trace(const std::string& path) {
    const std::string bytes = support::readFile(path).value();
    for (protozero::pbf_reader trace(bytes); trace;) {
      protozero::pbf_reader packet;
      try {
        trace.next();
        packet = trace.get_message();
      } catch (const protozero::end_of_buffer_exception&) {
        isCutShort = true;
        return;
      }
      readPacket(packet);
    }
  }

  std::vector<Slice> named(const std::string& prefix) const {
    std::vector<Slice> found;
    for (const Slice& slice : slices) {
      if (slice.name.starts_with(prefix)) found.push_back(slice);
    }
    return found;
  }

  int pid = 0;
  std::vector<Slice> slices;
  std::vector<std::string> instants;
  // The last value of the only counter.
  std::int64_t dropped = -1;
  bool isCutShort = false;

 private:
  struct Track {
    std::string name;
    std::uint64_t time = 0;
    // Indices of the slices that have not ended.
    std::vector<std::size_t> open;
  };

  // The numbers are those of perfetto_trace.proto.
  void readPacket(protozero::pbf_reader packet) {
    std::uint64_t time = 0;
    while (packet.next()) {
      if (packet.tag() == 8) {
        time = packet.get_uint64();
      } else if (packet.tag() == 60) {
        readDescriptor(packet.get_message());
      } else if (packet.tag() == 11) {
        readEvent(packet.get_message(), time);
      } else {
        packet.skip();
      }
    }
  }

  // A reader that is at the first field with that number.
  static protozero::pbf_reader find(protozero::pbf_reader message, unsigned field) {
    if (!message.next(field)) throw std::runtime_error("no field " + std::to_string(field));
    return message;
  }

  void readDescriptor(protozero::pbf_reader descriptor) {
    Track& track = tracks_[find(descriptor, 1).get_uint64()];
    if (auto process = descriptor; process.next(3)) {
      pid = find(process.get_message(), 1).get_int32();
    } else {
      track.name = find(descriptor, 2).get_string();
    }
  }

  void readEvent(protozero::pbf_reader event, std::uint64_t time) {
    Track& track = tracks_.at(find(event, 11).get_uint64());
    if (time < track.time) throw std::runtime_error("time runs backwards on " + track.name);
    track.time = time;
    const int type = find(event, 9).get_enum();
    if (type == 1) {
      Slice slice{track.name, find(event, 23).get_string(), track.open.size(), time};
      while (event.next(4)) {
        const auto argument = event.get_message();
        slice.arguments[find(argument, 10).get_string()] = find(argument, 3).get_uint64();
      }
      track.open.push_back(slices.size());
      slices.push_back(slice);
    } else if (type == 2) {
      slices[track.open.at(track.open.size() - 1)].end = time;
      track.open.pop_back();
    } else if (type == 3) {
      instants.push_back(find(event, 23).get_string());
    } else {
      dropped = find(event, 30).get_int64();
    }
  }

  std::map<std::uint64_t, Track> tracks_;
};

}  // namespace weft::test
