#include "engine.h"

#include <openssl/err.h>

#include <mutex>
#include <new>

#include "errors.h"
#include "unchecked_scope.h"
#include "weft/tls.h"

namespace weft::detail {
namespace {

// Reading can produce alerts. A peer that provokes them and never reads must not fill the memory.
constexpr std::size_t kMostOutput = std::size_t{1} << 20;

void freeSsl(SSL* ssl) {
  const UncheckedScope unchecked;
  ::SSL_free(ssl);
}

}  // namespace

TlsEngine::TlsEngine(SSL_CTX* context) : ssl_(nullptr, freeSsl) {
  const UncheckedScope unchecked;
  ssl_.reset(::SSL_new(context));
  if (ssl_) {
    input_ = ::BIO_new(::BIO_s_mem());
    output_ = ::BIO_new(::BIO_s_mem());
    ::SSL_set_bio(native(), input_, output_);
  }
  if (input_ == nullptr || output_ == nullptr) {
    ::ERR_clear_error();
    throw std::bad_alloc();
  }
}

void TlsEngine::actAsServer() { ::SSL_set_accept_state(native()); }

std::error_code TlsEngine::actAsClientOf(const std::string& host) {
  // OpenSSL would check no name at all for an empty host, and take a leading dot as a wildcard.
  if (host.empty() || host.starts_with('.') || host.find('\0') != host.npos) {
    return NetError::kBadAddress;
  }
  const UncheckedScope unchecked;
  ::SSL_set_connect_state(native());
  X509_VERIFY_PARAM* const checks = ::SSL_get0_param(native());
  // The server is told a name, but not an address.
  const bool isAccepted = ::X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()) == 1 ||
                          (::X509_VERIFY_PARAM_set1_host(checks, host.data(), host.size()) == 1 &&
                           SSL_set_tlsext_host_name(native(), host.c_str()) == 1);
  ::ERR_clear_error();
  return isAccepted ? std::error_code() : NetError::kBadAddress;
}

template <typename Call>
TlsEngine::Step TlsEngine::step(Call call) {
  const std::lock_guard lock(mutex_);
  if (failure_) return {.error = failure_};
  const UncheckedScope unchecked;
  Step result;
  ::ERR_clear_error();
  if (const int returned = call(result.count); returned != 1) {
    const int reason = ::SSL_get_error(native(), returned);
    result.count = 0;
    result.needsInput = reason == SSL_ERROR_WANT_READ;
    if (!result.needsInput && reason != SSL_ERROR_ZERO_RETURN) failure_ = takeFailure();
  }
  const std::size_t pending = ::BIO_ctrl_pending(output_);
  if (!failure_ && pending > kMostOutput) failure_ = make_error_code(std::errc::no_buffer_space);
  result.hasOutput = pending != 0;
  result.error = failure_;
  return result;
}

std::error_code TlsEngine::takeFailure() {
  const std::error_code error = takeTlsError();
  const long verdict = ::SSL_get_verify_result(native());
  const bool isRefused = error.category() == tlsCategory() && verdict != X509_V_OK &&
                         ::SSL_is_init_finished(native()) == 0 &&
                         ::SSL_get_verify_mode(native()) != SSL_VERIFY_NONE;
  return isRefused ? std::error_code(static_cast<int>(verdict), certificateCategory()) : error;
}

TlsEngine::Step TlsEngine::handshake() {
  Step result = step([&](std::size_t&) { return ::SSL_do_handshake(native()); });
  // A close_notify in the midst of the handshake must not pass for its success.
  if (!result.error && !result.needsInput && ::SSL_is_init_finished(native()) == 0) {
    result.error = NetError::kTruncated;
  }
  return result;
}

TlsEngine::Step TlsEngine::decrypt(std::span<std::byte> buffer) {
  return step([&](std::size_t& count) {
    return ::SSL_read_ex(native(), buffer.data(), buffer.size(), &count);
  });
}

TlsEngine::Step TlsEngine::encrypt(std::span<const std::byte> data) {
  bool isClosed = false;
  Step result = step([&](std::size_t& count) {
    // OpenSSL would take this for a failure, and so end the reading too.
    isClosed = (::SSL_get_shutdown(native()) & SSL_SENT_SHUTDOWN) != 0;
    return isClosed ? 1 : ::SSL_write_ex(native(), data.data(), data.size(), &count);
  });
  if (!result.error && result.count != data.size()) {
    result.error = make_error_code(isClosed ? std::errc::broken_pipe : std::errc::protocol_error);
  }
  return result;
}

TlsEngine::Step TlsEngine::close() {
  return step([&](std::size_t&) {
    // A second call would read, and a result of 0 only says that the peer has not closed yet.
    if ((::SSL_get_shutdown(native()) & SSL_SENT_SHUTDOWN) != 0) return 1;
    return ::SSL_shutdown(native()) < 0 ? -1 : 1;
  });
}

std::error_code TlsEngine::addInput(std::span<const std::byte> ciphertext) {
  return step([&](std::size_t& count) {
           return ::BIO_write_ex(input_, ciphertext.data(), ciphertext.size(), &count);
         })
      .error;
}

void TlsEngine::takeOutput(std::vector<std::byte>& ciphertext) {
  const std::lock_guard lock(mutex_);
  const std::size_t before = ciphertext.size();
  std::size_t count = ::BIO_ctrl_pending(output_);
  if (count == 0) return;
  ciphertext.resize(before + count);
  ::BIO_read_ex(output_, ciphertext.data() + before, count, &count);
}

}  // namespace weft::detail
