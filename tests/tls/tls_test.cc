// TLS streams, with certificates that each test makes, against each other and the openssl command.

#include "weft/tls.h"

#include <gtest/gtest.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <filesystem>

#include "helpers/conditions.h"
#include "support/child_process.h"
#include "weft/weft.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

// A key and its certificate, which are also in the PEM file `path`.
struct Identity {
  std::string path;
  std::shared_ptr<EVP_PKEY> key;
  std::shared_ptr<X509> certificate;
};

// Both ends of one attempt at a handshake.
struct Ends {
  IoResult<TlsStream> client;
  IoResult<TlsStream> server;
};

std::error_code refusal(int reason) { return {reason, certificateCategory()}; }

std::string readText(TlsStream& from) {
  std::array<char, 100> text;
  const auto [count, error] = from.read(std::as_writable_bytes(std::span(text)));
  return error ? error.message() : std::string(text.data(), count);
}

class Tls : public testing::Test {
 protected:
  ~Tls() override { std::filesystem::remove_all(folder_); }

  // Without `names` it is an authority, and without `issuer` it signs itself.
  Identity issue(const std::string& subject, const Identity* issuer, const char* names = nullptr,
                 long secondsLeft = 3600) const {
    Identity made{folder_ + "/" + subject + ".pem",
                  {EVP_EC_gen("P-256"), ::EVP_PKEY_free},
                  {::X509_new(), ::X509_free}};
    X509* const certificate = made.certificate.get();
    const Identity& signer = issuer != nullptr ? *issuer : made;
    ::X509_set_version(certificate, X509_VERSION_3);
    ::X509_gmtime_adj(::X509_getm_notBefore(certificate), -3600);
    ::X509_gmtime_adj(::X509_getm_notAfter(certificate), secondsLeft);
    ::X509_NAME_add_entry_by_txt(::X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(subject.c_str()), -1, -1,
                                 0);
    ::X509_set_issuer_name(certificate, ::X509_get_subject_name(signer.certificate.get()));
    ::X509_set_pubkey(certificate, made.key.get());
    X509_EXTENSION* const extension =
        names != nullptr
            ? ::X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names)
            : ::X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "CA:TRUE");
    ::X509_add_ext(certificate, extension, -1);
    ::X509_EXTENSION_free(extension);
    EXPECT_GT(::X509_sign(certificate, signer.key.get(), ::EVP_sha256()), 0);

    const std::unique_ptr<BIO, int (*)(BIO*)> file(::BIO_new_file(made.path.c_str(), "w"),
                                                   ::BIO_free);
    ::PEM_write_bio_X509(file.get(), certificate);
    if (issuer != nullptr) ::PEM_write_bio_X509(file.get(), issuer->certificate.get());
    ::PEM_write_bio_PrivateKey(file.get(), made.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    return made;
  }

  std::string port() const { return ":" + std::to_string(listener_.localAddress().value.port()); }

  Ends meet(const TlsContext& client, const TlsContext& server,
            const std::string& host = "localhost") {
    auto accepted = async([&] { return TlsStream::accept(server, listener_.accept().value); });
    auto dialled =
        async([&] { return TlsStream::connect(client, dial("127.0.0.1" + port()).value, host); });
    return {dialled.get(), accepted.get()};
  }
  std::error_code verdictOn(const Identity& shown, const std::string& host = "localhost") {
    return meet(client_, TlsContext::server({.certificate = shown.path}), host).client.error;
  }

  const std::string folder_ = [] {
    std::string name = std::filesystem::temp_directory_path() / "weft-tls-XXXXXX";
    return std::string(::mkdtemp(name.data()));
  }();
  const Identity root_ = issue("root", nullptr);
  const Identity middle_ = issue("middle", &root_);
  const Identity good_ = issue("good", &middle_, "DNS:localhost,DNS:*.a.test,IP:127.0.0.1,IP:::1");
  const TlsContext client_ = TlsContext::client({.authorities = root_.path});
  const TlsContext server_ = TlsContext::server({.certificate = good_.path});
  const Runtime runtime_{{.socket = "none", .minCores = 2}};
  Descriptor listener_ = listen("127.0.0.1:0").orThrow("cannot listen");
};

TEST_F(Tls, AClientAcceptsOnlyAValidChainForTheHostThatItWants) {
  for (const char* host : {"localhost", "LocalHost.", "b.a.test", "127.0.0.1", "::1"}) {
    EXPECT_EQ(verdictOn(good_, host), std::error_code()) << host;
  }
  for (const char* host : {"other.test", "a.test", "c.b.a.test", "good"}) {
    EXPECT_EQ(verdictOn(good_, host), refusal(X509_V_ERR_HOSTNAME_MISMATCH)) << host;
  }
  EXPECT_EQ(verdictOn(good_, "127.0.0.2"), refusal(X509_V_ERR_IP_ADDRESS_MISMATCH));
  for (const std::string& host :
       {std::string(), std::string(".test"), std::string("localhost\0x", 11)}) {
    EXPECT_EQ(verdictOn(good_, host), NetError::kBadAddress);
  }
  EXPECT_EQ(verdictOn(issue("localhost", &middle_, "IP:127.0.0.1")),
            refusal(X509_V_ERR_HOSTNAME_MISMATCH));
  EXPECT_EQ(verdictOn(issue("old", &middle_, "DNS:localhost", -60)),
            refusal(X509_V_ERR_CERT_HAS_EXPIRED));
  EXPECT_EQ(verdictOn(issue("own", nullptr, "DNS:localhost")),
            refusal(X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT));

  // The default is the system's authorities, and the server hears why it was refused.
  const Ends ends = meet(TlsContext::client(), server_);
  EXPECT_EQ(ends.client.error, refusal(X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY));
  EXPECT_NE(ends.client.error.message().find("TlsFiles::authorities"), std::string::npos);
  EXPECT_NE(ends.server.error.message().find("unknown ca"), std::string::npos);
}

TEST_F(Tls, AServerWithAuthoritiesRequiresACertificateOfTheirs) {
  const auto strict = TlsContext::server({.certificate = good_.path, .authorities = root_.path});
  const auto showing = [&](const Identity& own) {
    return TlsContext::client({.certificate = own.path, .authorities = root_.path});
  };
  EXPECT_TRUE(meet(showing(issue("friend", &middle_, "DNS:friend.test")), strict).server);
  EXPECT_EQ(meet(showing(issue("stranger", nullptr, "DNS:friend.test")), strict).server.error,
            refusal(X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT));
  EXPECT_EQ(meet(client_, strict).server.error.category(), tlsCategory());
}

TEST_F(Tls, BadFilesAndTheWrongContextAreNamed) {
  const auto complaint = [](const TlsFiles& files) -> std::string {
    try {
      TlsContext::server(files);
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(
      complaint({.certificate = folder_ + "/none"}),
      "cannot use " + folder_ + "/none as a chain of PEM certificates: No such file or directory");
  EXPECT_TRUE(complaint({good_.path, root_.path}).starts_with("cannot use " + root_.path));
  EXPECT_TRUE(complaint({good_.path, "", "/dev/null"}).starts_with("cannot use /dev/null"));
  EXPECT_TRUE(complaint({}).starts_with("TlsFiles::certificate is empty"));
  EXPECT_THROW(std::ignore = TlsStream::connect(server_, {}, "localhost"), std::invalid_argument);
  EXPECT_THROW(std::ignore = TlsStream::accept(client_, {}), std::invalid_argument);
  EXPECT_EQ(TlsStream::dial(client_, port()).error, NetError::kBadAddress);
  EXPECT_EQ(TlsStream().write({}).error, std::errc::bad_file_descriptor);
}

TEST_F(Tls, ThreadsWriteWholeMessagesWhileAnotherReadsAndOthersLeaveErrorsBehind) {
  static constexpr int kWriters = 4;
  static constexpr std::size_t kSize = 100'000;
  Ends ends = meet(client_, server_);
  TaskGroup noise;
  noise.spawn([](const std::stop_token& stop) {
    // OpenSSL would take such an error, on the same kernel thread, for that of the next call.
    while (sleep(100us, stop)) ERR_raise(ERR_LIB_USER, 1);
  });
  TaskGroup tasks;
  tasks.spawn([&] {
    std::vector<std::byte> buffer(5000);
    while (const std::size_t count = ends.server.value.read(buffer).orThrow("cannot read")) {
      ends.server.value.write(std::span(buffer).first(count)).orThrow("cannot echo");
    }
    EXPECT_FALSE(ends.server.value.shutdown());
  });
  tasks.spawn([&] {
    TaskGroup writers;
    for (int writer = 0; writer < kWriters; ++writer) {
      writers.spawn([&, half = std::string(kSize / 2, static_cast<char>('a' + writer))] {
        for (int round = 0; round < 10; ++round) {
          EXPECT_EQ(ends.client.value.writeParts({"", half, half, "\n"}).value, kSize + 1);
        }
      });
    }
    writers.join();
    EXPECT_FALSE(ends.client.value.shutdown());
    EXPECT_EQ(ends.client.value.writeParts({"late"}).error, std::errc::broken_pipe);
  });
  BufferedReader reader(ends.client.value, kSize);
  for (int message = 0; message < kWriters * 10; ++message) {
    const std::string_view text = reader.readUntil("\n").orThrow("cannot read the echo");
    EXPECT_TRUE(text == std::string(kSize, text.at(0)));
  }
  EXPECT_EQ(reader.readUntil("\n").error, NetError::kEndOfStream);
  noise.requestStop();
}

TEST_F(Tls, DeadlinesAndStopsLoseNothing) {
  Ends ends = meet(client_, server_);
  TlsStream& client = ends.client.value;
  std::array<std::byte, 1> byte;
  EXPECT_EQ(client.read(byte, 1ms).error, std::errc::timed_out);
  {
    TaskGroup waiters;
    for (int reader = 0; reader < 2; ++reader) {
      waiters.spawn([&](const std::stop_token& stop) {
        EXPECT_EQ(client.read(byte, {}, stop).error, std::errc::operation_canceled);
      });
    }
    waiters.spawn([&](const std::stop_token& stop) {
      EXPECT_EQ(TlsStream::dial(client_, "localhost" + port(), {}, stop).error,
                std::errc::operation_canceled);
    });
    waiters.join(10ms);
  }
  EXPECT_EQ(TlsStream::dial(client_, "127.0.0.1" + port(), 5ms).error, std::errc::timed_out);

  std::string text(12 << 20, '\0');
  for (std::size_t index = 0; index < text.size(); index += 997)
    text[index] = static_cast<char>(index);
  const auto [taken, error] = client.writeParts({text}, 1ms);
  EXPECT_EQ(error, std::errc::timed_out);
  text.resize(std::min(text.size(), taken + 50'000));
  auto writer = async([&, from = taken] { return client.writeParts({text.substr(from)}).error; });
  EXPECT_TRUE(BufferedReader(ends.server.value, text.size()).readExactly(text.size()).value ==
              text);
  EXPECT_FALSE(writer.get());
}

TEST_F(Tls, ACutAForgeryAndPlainTextAreErrors) {
  Ends cut = meet(client_, server_);
  EXPECT_TRUE(cut.server.value.writeParts({"half"}));
  cut.server.value = {};
  EXPECT_EQ(readText(cut.client.value), "half");
  EXPECT_EQ(readText(cut.client.value), make_error_code(NetError::kTruncated).message());

  Ends forged = meet(client_, server_);
  const std::string record = std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, 'x');
  ASSERT_GT(::send(forged.client.value.descriptor().fd(), record.data(), record.size(), 0), 0);
  const std::string failure = readText(forged.server.value);
  EXPECT_NE(failure.find("bad record mac"), std::string::npos);
  EXPECT_EQ(forged.server.value.writeParts({"x"}).error.message(), failure);
  EXPECT_NE(readText(forged.client.value).find("alert"), std::string::npos);

  Descriptor plain = dial("127.0.0.1" + port()).value;
  EXPECT_TRUE(plain.writeParts({"GET / HTTP/1.0\r\n\r\n"}));
  EXPECT_EQ(TlsStream::accept(server_, listener_.accept().value).error.message(),
            "TLS failed: http request");
}

TEST_F(Tls, TalksToTheOpensslCommandInBothRolesAndVersions) {
  for (const std::string version : {"-tls1_2", "-tls1_3"}) {
    support::ChildProcess client({"sh", "-c", R"(echo ping | exec openssl s_client "$@")", "sh",
                                  version, "-quiet", "-connect", "127.0.0.1" + port(), "-CAfile",
                                  root_.path, "-verify_return_error", "-verify_hostname",
                                  "localhost"});
    BufferedReader peer(TlsStream::accept(server_, listener_.accept(60s).value).orThrow("accept"));
    EXPECT_EQ(peer.readUntil("\n").value, "ping");
    EXPECT_TRUE(peer.stream().writeParts({"po", "ng"}));
    EXPECT_FALSE(peer.stream().shutdown());
    EXPECT_EQ(peer.readUntil("\n").error, NetError::kEndOfStream);
    peer.stream() = {};
    EXPECT_EQ(client.wait(60s), 0) << client.errors();
    EXPECT_EQ(client.output(), "pong");

    // It answers each line with the same line reversed.
    support::ChildProcess server({"openssl", "s_server", version, "-rev", "-accept", "127.0.0.1:0",
                                  "-cert", good_.path, "-cert_chain", middle_.path});
    const std::string mark = "ACCEPT ";
    ASSERT_TRUE(eventually([&] { return server.output().find(mark) != mark.npos; }))
        << server.errors();
    const std::string rest = server.output().substr(server.output().find(mark) + mark.size());
    BufferedReader link(TlsStream::dial(client_, rest.substr(0, rest.find('\n'))).orThrow("dial"));
    EXPECT_TRUE(link.stream().writeParts({"weft\n"}));
    EXPECT_EQ(link.readUntil("\n").value, "tfew");
    EXPECT_EQ(::SSL_version(link.stream().native()),
              version == "-tls1_2" ? TLS1_2_VERSION : TLS1_3_VERSION);
  }
}

}  // namespace
}  // namespace weft::test
