#include <algorithm>
#include <mutex>
#include <stdexcept>

#include "engine.h"
#include "weft/net.h"
#include "weft/tls.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using detail::TlsEngine;
using Turn = std::unique_lock<Mutex>;

// After this many reads of the socket that brought no plaintext, a deadline that has passed ends
// the call even if the peer keeps sending. A whole record takes fewer.
constexpr int kFewReads = 8;

std::error_code errorOf(std::errc error) { return std::make_error_code(error); }

std::error_code take(Turn& turn, Mutex& mutex, Deadline deadline, const std::stop_token& stop) {
  if (!mutex.try_lock_until(deadline, stop)) {
    return errorOf(stop.stop_requested() ? std::errc::operation_canceled : std::errc::timed_out);
  }
  turn = Turn(mutex, std::adopt_lock);
  return {};
}

// The host of an address in one of net.h's forms, as a certificate would have it; or nothing.
std::string_view hostOf(std::string_view address) {
  if (address.starts_with('@') || address.find('/') != address.npos) return {};
  const std::string_view host = address.substr(0, address.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.find_first_of("%]") - 1) : host;
}

void requireEnd(bool isRight) {
  if (!isRight) {
    throw std::invalid_argument(
        "TlsStream::accept() needs a TlsContext::server(); dial() and connect() need a client()");
  }
}

}  // namespace

// Moves ciphertext between the socket and the engine. A TlsStream owns it. Readers take turns, and
// so do writers, but neither waits for the other.
class TlsStream::Session {
 public:
  Session(SSL_CTX* context, Descriptor connection)
      : socket(std::move(connection)), engine(context) {}

  // No other thread knows the session yet.
  std::error_code handshake(Deadline deadline, const std::stop_token& stop) {
    for (int reads = 0;; ++reads) {
      const TlsEngine::Step step = engine.handshake();
      // After a failure, this is the alert that tells the peer why.
      const std::error_code unsent = send(step.error ? Deadline(0s) : deadline, stop);
      if (step.error) return step.error;
      // A client may have said all that it had to, and left, before a server's last message.
      const bool hasLeft =
          unsent == std::errc::broken_pipe || unsent == std::errc::connection_reset;
      if (!step.needsInput) return hasLeft ? std::error_code() : unsent;
      if (unsent) return unsent;
      if (const auto error = receive(reads, deadline, stop)) return error;
    }
  }

  IoResult<std::size_t> read(std::span<std::byte> buffer, Deadline deadline,
                             const std::stop_token& stop) {
    Turn turn;
    if (const auto error = take(turn, reading_, deadline, stop)) return {0, error};
    if (buffer.empty()) return {};
    for (int reads = 0;; ++reads) {
      const TlsEngine::Step step = engine.decrypt(buffer);
      // An alert goes out now if it can, and otherwise with the next write.
      if (step.hasOutput) {
        if (const Turn writing(writing_, std::try_to_lock); writing) std::ignore = send(0s, {});
      }
      if (step.error || !step.needsInput) return {step.count, step.error};
      if (const auto error = receive(reads, deadline, stop)) return {0, error};
    }
  }

  IoResult<std::size_t> write(std::span<const ConstBuffer> parts, Deadline deadline,
                              const std::stop_token& stop) {
    Turn turn;
    if (const auto error = take(turn, writing_, deadline, stop)) return {0, error};
    std::span<const std::byte> rest;
    for (std::size_t taken = 0;;) {
      if (const auto error = send(deadline, stop)) return {taken, error};
      const auto record = nextRecord(rest, parts);
      if (record.empty()) return {taken};
      if (const auto error = engine.encrypt(record).error) return {taken, error};
      taken += record.size();
    }
  }

  std::error_code shutdown(Deadline deadline, const std::stop_token& stop) {
    Turn turn;
    if (const auto error = take(turn, writing_, deadline, stop)) return error;
    if (const auto error = engine.close().error) return error;
    return send(deadline, stop);
  }

  Descriptor socket;
  TlsEngine engine;

 private:
  // Takes up to one record's plaintext off `rest`, and then off `parts`. Small parts share a
  // record.
  std::span<const std::byte> nextRecord(std::span<const std::byte>& rest,
                                        std::span<const ConstBuffer>& parts) {
    gathered_.clear();
    while (gathered_.size() < TlsEngine::kRecordSize && !(rest.empty() && parts.empty())) {
      if (rest.empty()) {
        rest = parts.front().bytes();
        parts = parts.subspan(1);
      }
      const auto piece =
          rest.first(std::min(rest.size(), TlsEngine::kRecordSize - gathered_.size()));
      rest = rest.subspan(piece.size());
      if (gathered_.empty() && (parts.empty() || piece.size() == TlsEngine::kRecordSize))
        return piece;
      gathered_.insert(gathered_.end(), piece.begin(), piece.end());
    }
    return gathered_;
  }

  // Writes all the ciphertext that there is. It needs the writers' turn.
  std::error_code send(Deadline deadline, const std::stop_token& stop) {
    // While the socket is full, what follows stays in the engine, which limits it.
    for (bool isOld = !unsent_.empty();; isOld = false) {
      if (!isOld) engine.takeOutput(unsent_);
      if (unsent_.empty()) return {};
      const auto [count, error] = socket.write(unsent_, deadline, stop);
      unsent_.erase(unsent_.begin(), unsent_.begin() + static_cast<std::ptrdiff_t>(count));
      if (error || !isOld) return error;
    }
  }

  // Reads the socket once, after `reads` reads in the same call. It needs the readers' turn.
  std::error_code receive(int reads, Deadline deadline, const std::stop_token& stop) {
    if (reads >= kFewReads && deadline.hasPassed()) return errorOf(std::errc::timed_out);
    const auto [count, error] = socket.read(received_, deadline, stop);
    if (error) return error;
    if (count == 0) return NetError::kTruncated;
    // A connection that fills the buffer gets one for a whole record.
    const std::error_code refusal = engine.addInput(std::span(received_).first(count));
    if (count == received_.size()) received_.resize(SSL3_RT_MAX_PACKET_SIZE);
    return refusal;
  }

  // It guards the next field.
  Mutex reading_;
  std::vector<std::byte> received_ = std::vector<std::byte>(4096);

  // It guards the next two fields.
  Mutex writing_;
  std::vector<std::byte> gathered_;
  std::vector<std::byte> unsent_;
};

TlsStream::TlsStream() = default;
TlsStream::TlsStream(TlsStream&& other) noexcept = default;
TlsStream& TlsStream::operator=(TlsStream&& other) noexcept = default;
TlsStream::~TlsStream() = default;

IoResult<TlsStream> TlsStream::dial(const TlsContext& context, std::string_view address,
                                    Deadline deadline, const std::stop_token& stop) {
  requireEnd(!context.isServer_);
  if (hostOf(address).empty()) return {{}, NetError::kBadAddress};
  auto [socket, error] = weft::dial(address, deadline, stop);
  if (error) return {{}, error};
  return connect(context, std::move(socket), hostOf(address), deadline, stop);
}

IoResult<TlsStream> TlsStream::connect(const TlsContext& context, Descriptor socket,
                                       std::string_view host, Deadline deadline,
                                       const std::stop_token& stop) {
  requireEnd(!context.isServer_);
  // The dot that makes a name absolute is in no certificate.
  if (host.ends_with('.')) host.remove_suffix(1);
  auto session = std::make_unique<Session>(context.native(), std::move(socket));
  IoResult<TlsStream> result{{}, session->engine.actAsClientOf(std::string(host))};
  if (result) result.error = session->handshake(deadline, stop);
  if (result) result.value.session_ = std::move(session);
  return result;
}

IoResult<TlsStream> TlsStream::accept(const TlsContext& context, Descriptor socket,
                                      Deadline deadline, const std::stop_token& stop) {
  requireEnd(context.isServer_);
  auto session = std::make_unique<Session>(context.native(), std::move(socket));
  session->engine.actAsServer();
  IoResult<TlsStream> result{{}, session->handshake(deadline, stop)};
  if (result) result.value.session_ = std::move(session);
  return result;
}

IoResult<std::size_t> TlsStream::read(std::span<std::byte> buffer, Deadline deadline,
                                      const std::stop_token& stop) {
  if (!session_) return {0, errorOf(std::errc::bad_file_descriptor)};
  return session_->read(buffer, deadline, stop);
}

IoResult<std::size_t> TlsStream::write(std::span<const std::byte> data, Deadline deadline,
                                       const std::stop_token& stop) {
  return writeParts({data}, deadline, stop);
}

IoResult<std::size_t> TlsStream::writeParts(std::span<const ConstBuffer> parts, Deadline deadline,
                                            const std::stop_token& stop) {
  if (!session_) return {0, errorOf(std::errc::bad_file_descriptor)};
  return session_->write(parts, deadline, stop);
}

std::error_code TlsStream::shutdown(Deadline deadline, const std::stop_token& stop) {
  return session_ ? session_->shutdown(deadline, stop) : errorOf(std::errc::bad_file_descriptor);
}

const Descriptor& TlsStream::descriptor() const {
  static const Descriptor none;
  return session_ ? session_->socket : none;
}

ssl_st* TlsStream::native() const { return session_ ? session_->engine.native() : nullptr; }

}  // namespace weft
