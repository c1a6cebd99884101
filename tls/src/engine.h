#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "weft/io.h"
#include "weft/mutex.h"

namespace weft::detail {

// OpenSSL's state for one connection. It turns plaintext into ciphertext and back, in memory, and
// never touches a socket. A TlsStream owns it, and any thread may call it.
//
// OpenSSL reports errors through a queue that belongs to the kernel thread. A user thread shares
// that with others, and may leave it at any wait. So each call here empties the queue, calls
// OpenSSL and takes the error without a wait in between.
class TlsEngine {
 public:
  // What a step has come to. With neither flag nor error, it has succeeded.
  struct Step {
    std::size_t count = 0;
    // The step must be made again after addInput().
    bool needsInput = false;
    // takeOutput() has something.
    bool hasOutput = false;
    std::error_code error;
  };

  // The most plaintext that one record holds.
  static constexpr std::size_t kRecordSize = SSL3_RT_MAX_PLAIN_LENGTH;

  // Throws std::bad_alloc.
  explicit TlsEngine(SSL_CTX* context);

  SSL* native() const { return ssl_.get(); }

  // One of these two comes first.
  void actAsServer();
  std::error_code actAsClientOf(const std::string& host);

  Step handshake();
  // A count of 0 stands for the peer's close_notify.
  Step decrypt(std::span<std::byte> buffer);
  // It takes all of `data`, which must not be empty, unless it fails.
  Step encrypt(std::span<const std::byte> data);
  // Produces a close_notify, the first time.
  Step close();

  std::error_code addInput(std::span<const std::byte> ciphertext);
  // Appends the ciphertext that the steps have produced.
  void takeOutput(std::vector<std::byte>& ciphertext);

 private:
  // `call(count)` returns what an SSL_ function did, which is 1 for success.
  template <typename Call>
  Step step(Call call);
  std::error_code takeFailure();

  // It guards the rest, and is never held during a wait.
  Mutex mutex_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  // The SSL owns these two.
  BIO* input_ = nullptr;
  BIO* output_ = nullptr;
  // OpenSSL must not be called again after it has failed.
  std::error_code failure_;
};

}  // namespace weft::detail
