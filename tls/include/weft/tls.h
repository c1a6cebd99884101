// TLS 1.2 and 1.3 over a Descriptor, through OpenSSL. Link Weft::tls, or weft-tls in pkg-config.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>

#include "weft/deadline.h"
#include "weft/io.h"
#include "weft/net_error.h"

// OpenSSL's SSL_CTX and SSL.
struct ssl_ctx_st;  // NOLINT(readability-identifier-naming)
struct ssl_st;      // NOLINT(readability-identifier-naming)

namespace weft {

// What one end of a connection shows, and whom it believes. All files are in PEM format.
struct TlsFiles {
  // This end's certificate, followed by those that lead from it to an authority. A server needs it.
  std::string certificate{};
  // The certificate's private key, not encrypted. If empty, it is in the certificate's file.
  std::string key{};
  // The authorities, one of which must have signed the peer's certificate. If empty, a client
  // believes the system's authorities, and a server asks its clients for no certificate.
  std::string authorities{};
};

// The settings that the TlsStreams of one client or server share. Making one reads files, so do
// that once, and not for each connection. Copies refer to the same settings, any thread may use
// them, and a stream keeps them alive.
class TlsContext {
 public:
  // These two throw std::runtime_error, which names the file and what is wrong with it.
  static TlsContext client(const TlsFiles& files = {});
  static TlsContext server(const TlsFiles& files);

  // For other settings, such as ALPN, before the first stream is made. A callback that is installed
  // here must neither wait nor yield.
  ssl_ctx_st* native() const { return native_.get(); }

 private:
  friend class TlsStream;
  TlsContext(bool isServer, const TlsFiles& files);

  std::shared_ptr<ssl_ctx_st> native_;
  bool isServer_;
};

// The category of the errors for which a peer's certificate is refused. Their values are OpenSSL's
// X509_V_ERR_ numbers.
const std::error_category& certificateCategory() noexcept;
// The category of all other failures of TLS, whose values are those of ERR_get_error().
const std::error_category& tlsCategory() noexcept;

// An encrypted connection, which owns its Descriptor. Any number of threads may read and write at
// once, but none while it is moved or destroyed. Calls end at a deadline or a stop as a
// Descriptor's do, and the stream stays usable. After a failure of TLS itself, every call fails in
// the same way.
class TlsStream {
 public:
  // No connection. Its calls fail with std::errc::bad_file_descriptor.
  TlsStream();
  TlsStream(TlsStream&& other) noexcept;
  TlsStream& operator=(TlsStream&& other) noexcept;
  // Closes the socket at once. Call shutdown() first, so that the peer can tell this from a
  // failure.
  ~TlsStream();

  // These three make the handshake, and close the socket if that fails or is cut short. They throw
  // std::invalid_argument for a context of the other end's kind.

  // As weft::dial() and then connect(), with the host that `address` names.
  static IoResult<TlsStream> dial(const TlsContext& context, std::string_view address,
                                  Deadline deadline = {}, const std::stop_token& stop = {});
  // The client's end. The server's certificate must be valid now, come from one of the context's
  // authorities, and be made out to `host`, which is a name or an IP address. It fails with
  // NetError::kBadAddress if there is no host.
  static IoResult<TlsStream> connect(const TlsContext& context, Descriptor socket,
                                     std::string_view host, Deadline deadline = {},
                                     const std::stop_token& stop = {});
  // The server's end. Call it on the connection's own thread, since a client can be slow.
  static IoResult<TlsStream> accept(const TlsContext& context, Descriptor socket,
                                    Deadline deadline = {}, const std::stop_token& stop = {});

  // Reads at least one byte, or none once the peer has called shutdown(). If the connection ends
  // without that, data may have been cut off, and it fails with NetError::kTruncated.
  IoResult<std::size_t> read(std::span<std::byte> buffer, Deadline deadline = {},
                             const std::stop_token& stop = {});

  // These write all of the data, with no other thread's in between. After a deadline or a stop, the
  // value is how much the stream has taken. Up to 16 KiB of that may not have reached the socket
  // yet, and go out with the next write(), even an empty one, or with shutdown().
  IoResult<std::size_t> write(std::span<const std::byte> data, Deadline deadline = {},
                              const std::stop_token& stop = {});
  IoResult<std::size_t> writeParts(std::span<const ConstBuffer> parts, Deadline deadline = {},
                                   const std::stop_token& stop = {});
  IoResult<std::size_t> writeParts(std::initializer_list<ConstBuffer> parts, Deadline deadline = {},
                                   const std::stop_token& stop = {}) {
    return writeParts(std::span(parts), deadline, stop);
  }

  // Tells the peer that nothing more will be written. Reading can go on.
  std::error_code shutdown(Deadline deadline = {}, const std::stop_token& stop = {});

  // For its addresses and options.
  const Descriptor& descriptor() const;
  // For questions such as SSL_get0_peer_certificate(), while no other thread is in a call. It is
  // null if there is no connection.
  ssl_st* native() const;

 private:
  class Session;
  std::unique_ptr<Session> session_;
};

}  // namespace weft
