// It calls nothing of Weft's networking itself, so only the TLS library brings that in.
#include <weft/tls.h>

int main() {
  const auto context = weft::TlsContext::client();
  const auto stream = weft::TlsStream::connect(context, weft::Descriptor(), "localhost");
  return stream.error == std::errc::bad_file_descriptor ? 0 : 1;
}
