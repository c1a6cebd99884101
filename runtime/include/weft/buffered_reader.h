#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/deadline.h"
#include "weft/io.h"
#include "weft/net_error.h"

namespace weft {

// Cuts a stream into messages, and keeps a peer from making one of any length. `Stream` is a
// Descriptor, a TlsStream or anything else with their read(). A reader owns a stream that is moved
// into it, and otherwise refers to it. One thread at a time may read, and others may meanwhile
// write to stream().
//
// A message that is returned points into the reader, and lasts until the next call that reads. A
// call that fails consumes nothing, so after a deadline or a stop it can be made again. Those two
// end only a call that has to go to the stream: what is in the buffer is returned regardless.
template <typename Stream>
class BufferedReader {
 public:
  // No message may be longer than `limit` bytes. The buffer starts at 4 KiB, and grows only as the
  // bytes of a longer message arrive.
  explicit BufferedReader(std::type_identity_t<Stream> stream,
                          std::size_t limit = std::size_t{64} * 1024)
      : stream_(std::forward<Stream>(stream)), limit_(std::min(limit, kLargestLimit)) {}

  Stream& stream() { return stream_; }

  // What has been taken from the stream and not yet returned.
  std::string_view buffered() const { return {buffer_.data() + begin_, end_ - begin_}; }

  // The bytes before the next `delimiter`, which is consumed too. It fails with NetError::kTooLong,
  // kEndOfStream or kTruncated, or as the stream does. Throws std::invalid_argument if `delimiter`
  // is empty.
  IoResult<std::string_view> readUntil(std::string_view delimiter, Deadline deadline = {},
                                       const std::stop_token& stop = {}) {
    if (delimiter.empty()) throw std::invalid_argument("readUntil() needs a delimiter");
    const std::size_t most = limit_ + delimiter.size();
    for (std::size_t from = 0;;) {
      const std::string_view text = buffered().substr(0, most);
      if (const std::size_t size = text.find(delimiter, from); size != text.npos) {
        begin_ += size + delimiter.size();
        return {text.substr(0, size), {}};
      }
      if (text.size() == most) return {{}, NetError::kTooLong};
      // The delimiter may have begun in what has been searched.
      from = text.size() - std::min(text.size(), delimiter.size() - 1);
      if (const auto error = fill(most, deadline, stop)) return {{}, error};
    }
  }

  // The next `size` bytes. It fails as readUntil() does.
  IoResult<std::string_view> readExactly(std::size_t size, Deadline deadline = {},
                                         const std::stop_token& stop = {}) {
    if (size > limit_) return {{}, NetError::kTooLong};
    while (buffered().size() < size) {
      if (const auto error = fill(size, deadline, stop)) return {{}, error};
    }
    const std::string_view message = buffered().substr(0, size);
    begin_ += size;
    return {message, {}};
  }

  // As the stream's read(), but it returns what is in the buffer first. The limit does not apply.
  IoResult<std::size_t> read(std::span<std::byte> buffer, Deadline deadline = {},
                             const std::stop_token& stop = {}) {
    if (begin_ == end_) return stream_.read(buffer, deadline, stop);
    const std::size_t size = buffered().copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    begin_ += size;
    return {size, {}};
  }

 private:
  static constexpr std::size_t kFirstSize = 4096;
  // Sums and doubles of this do not overflow.
  static constexpr std::size_t kLargestLimit = std::numeric_limits<std::size_t>::max() / 4;

  // Reads once, for a message that takes up to `most` bytes and is not all there.
  std::error_code fill(std::size_t most, Deadline deadline, const std::stop_token& stop) {
    if (begin_ != 0) {
      std::copy(buffer_.data() + begin_, buffer_.data() + end_, buffer_.data());
      end_ -= std::exchange(begin_, 0);
    }
    if (end_ == buffer_.size()) buffer_.resize(std::max(kFirstSize, std::min(2 * end_, most)));
    const auto [count, error] =
        stream_.read(std::as_writable_bytes(std::span(buffer_).subspan(end_)), deadline, stop);
    if (error) return error;
    if (count == 0) return end_ == 0 ? NetError::kEndOfStream : NetError::kTruncated;
    end_ += count;
    return {};
  }

  Stream stream_;
  std::size_t limit_;
  // The bytes from `begin_` to `end_` have yet to be returned.
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

template <typename Stream>
BufferedReader(Stream&&, std::size_t = 0) -> BufferedReader<Stream>;

}  // namespace weft
