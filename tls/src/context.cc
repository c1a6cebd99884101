#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <stdexcept>

#include "errors.h"
#include "weft/blocking_call.h"
#include "weft/tls.h"

namespace weft {
namespace {

void require(bool succeeded, const std::string& action) {
  if (!succeeded) throw std::system_error(detail::takeTlsError(), action);
}

void useCertificate(SSL_CTX* context, const TlsFiles& files) {
  const std::string& key = files.key.empty() ? files.certificate : files.key;
  // Without this, OpenSSL would ask for the passphrase of an encrypted key on the terminal.
  ::SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  require(::SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) == 1,
          "cannot use " + files.certificate + " as a chain of PEM certificates");
  require(::SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
              ::SSL_CTX_check_private_key(context) == 1,
          "cannot use " + key + " as the unencrypted PEM key of " + files.certificate);
}

void verifyPeers(SSL_CTX* context, const std::string& authorities) {
  if (authorities.empty()) {
    require(::SSL_CTX_set_default_verify_paths(context) == 1,
            "cannot load the system's certificate authorities");
  } else {
    require(::SSL_CTX_load_verify_file(context, authorities.c_str()) == 1,
            "cannot use " + authorities + " as the PEM certificates of authorities");
  }
  ::SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Only subject alternative names count, and a wildcard only as a whole label (RFC 9525).
  ::X509_VERIFY_PARAM_set_hostflags(
      ::SSL_CTX_get0_param(context),
      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
}

std::shared_ptr<SSL_CTX> makeContext(bool isServer, const TlsFiles& files) {
  ::ERR_clear_error();
  std::shared_ptr<SSL_CTX> owner(
      ::SSL_CTX_new(isServer ? ::TLS_server_method() : ::TLS_client_method()), ::SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  require(context != nullptr, "cannot make a TLS context");
  // The system's configuration may ask for more.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  }
  // A second handshake would make a write wait for input.
  ::SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  if (isServer) {
    // A server that verifies its clients cannot resume their sessions without this.
    constexpr unsigned char kName[] = "weft";
    ::SSL_CTX_set_session_id_context(context, kName, sizeof kName);
  }
  if (!files.certificate.empty()) useCertificate(context, files);
  if (!isServer || !files.authorities.empty()) verifyPeers(context, files.authorities);
  return owner;
}

}  // namespace

TlsContext::TlsContext(bool isServer, const TlsFiles& files) : isServer_(isServer) {
  if (files.certificate.empty() && (isServer || !files.key.empty())) {
    throw std::runtime_error("TlsFiles::certificate is empty; a server needs one, as does a key");
  }
  // Parsing the system's authorities takes tens of milliseconds.
  native_ = runBlocking([&] { return makeContext(isServer, files); });
}

TlsContext TlsContext::client(const TlsFiles& files) { return {false, files}; }
TlsContext TlsContext::server(const TlsFiles& files) { return {true, files}; }

}  // namespace weft
