#include "errors.h"

#include <openssl/err.h>
#include <openssl/x509.h>

#include "weft/tls.h"

namespace weft {
namespace {

// There is one object of each of these two classes, which any thread may use.
class CertificateCategory final : public std::error_category {
 public:
  const char* name() const noexcept override { return "weft.certificate"; }

  std::string message(int value) const override {
    return std::string("the peer's certificate is refused: ") +
           ::X509_verify_cert_error_string(value) + remedy(value);
  }

 private:
  static const char* remedy(int value) {
    switch (value) {
      case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
      case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
      case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
        return "; if you trust its issuer, name that in TlsFiles::authorities";
      case X509_V_ERR_HOSTNAME_MISMATCH:
      case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return "; connect with a host that is among its subject alternative names";
      case X509_V_ERR_CERT_HAS_EXPIRED:
      case X509_V_ERR_CERT_NOT_YET_VALID:
        return "; renew it, or check this machine's clock";
      default:
        return "";
    }
  }
};

class TlsCategory final : public std::error_category {
 public:
  const char* name() const noexcept override { return "weft.tls"; }

  std::string message(int value) const override {
    const char* const reason = ::ERR_reason_error_string(value);
    return "TLS failed: " + (reason != nullptr ? reason : "error " + std::to_string(value));
  }
};

}  // namespace

const std::error_category& certificateCategory() noexcept {
  static const CertificateCategory category;
  return category;
}

const std::error_category& tlsCategory() noexcept {
  static const TlsCategory category;
  return category;
}

std::error_code detail::takeTlsError() {
  const unsigned long error = ::ERR_get_error();
  ::ERR_clear_error();
  if (error == 0) return std::make_error_code(std::errc::protocol_error);
  if (ERR_SYSTEM_ERROR(error)) return {ERR_GET_REASON(error), std::system_category()};
  return {static_cast<int>(error), tlsCategory()};
}

}  // namespace weft
