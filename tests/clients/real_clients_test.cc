// The distribution's hiredis, libpq and libcurl on one core, in their blocking style.

#include <arpa/inet.h>
#include <curl/curl.h>
#include <hiredis.h>
#include <libpq-fe.h>
#include <net/if.h>
#include <netdb.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include <fstream>
#include <thread>

#include "helpers/conditions.h"
#include "one_core.h"
#include "testbed/needs.h"
#include "testbed/redis.h"
#include "weft/clients.h"

namespace weft::test {
namespace {

using support::FileDescriptor;
using namespace testbed;

using RedisClient = std::unique_ptr<redisContext, decltype(&redisFree)>;

// The text of the reply or of its last element, or else the client's error.
std::string ask(const RedisClient& client, const char* command) {
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> whole(
      static_cast<redisReply*>(redisCommand(client.get(), command)), freeReplyObject);
  if (!whole) return client->errstr;
  const redisReply* reply = whole->elements != 0 ? whole->element[whole->elements - 1] : &*whole;
  return reply->str != nullptr ? reply->str : std::to_string(reply->integer);
}

class Hiredis : public testing::Test {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(testbed::isInstalled("redis-server"), "install redis-server");
    server_.emplace(testbed::Redis::Options{});
  }
  RedisClient dial() const { return {redisConnect("127.0.0.1", server_->port()), redisFree}; }

  std::optional<testbed::Redis> server_;
  TestRuntime runtime_{1};
};

TEST_F(Hiredis, ACommandWaitsForAnotherThreadOfItsCore) {
  meanwhile([&] { EXPECT_EQ(ask(dial(), "BLPOP queue 0"), "job"); },
            [&] { EXPECT_EQ(ask(dial(), "RPUSH queue job"), "1"); });
}

TEST_F(Hiredis, ACommandEndsAtItsOwnTimeoutAtADeadlineAndAtAStop) {
  onUserThread([&] {
    const RedisClient withTimeout = dial();
    redisSetTimeout(withTimeout.get(), {0, 20'000});
    EXPECT_EQ(ask(withTimeout, "BLPOP queue 0"), std::generic_category().message(EAGAIN));
    const RedisClient limited = dial();
    const WaitLimit limit(20ms);
    EXPECT_EQ(ask(limited, "BLPOP queue 0"), std::generic_category().message(ETIMEDOUT));
  });
  std::stop_source source;
  const RedisClient client = dial();
  meanwhile(
      [&] {
        const WaitLimit limit({}, source.get_token());
        EXPECT_EQ(ask(client, "BLPOP queue 0"), std::generic_category().message(ECANCELED));
      },
      [&] { source.request_stop(); });
}

TEST_F(Hiredis, ManyClientsGetTheirOwnRepliesWhileCoresComeAndGo) {
  const std::jthread churn([&](const std::stop_token& stop) {
    for (int round = 0; !stop.stop_requested(); weft::sleep(2ms)) runtime_.offerCores(++round % 3);
  });
  onThreads(100, 2, [&](int index) {
    const RedisClient client = dial();
    const std::string command = "INCR counter" + std::to_string(index);
    for (int count = 1; count <= 100; ++count) {
      ASSERT_EQ(ask(client, command.c_str()), std::to_string(count));
    }
  });
}

using PostgresClient = std::unique_ptr<PGconn, decltype(&PQfinish)>;

// The first value of the result, or else the client's error.
std::string query(const PostgresClient& client, const char* sql) {
  const std::unique_ptr<PGresult, decltype(&PQclear)> result(PQexec(client.get(), sql), PQclear);
  return PQntuples(result.get()) > 0 ? PQgetvalue(result.get(), 0, 0)
                                     : PQerrorMessage(client.get());
}

TEST(Libpq, AQueryWaitsForAnotherThreadOfItsCoreOrUntilItsLimit) {
  const std::string programs = "/usr/lib/postgresql/15/bin/";
  WEFT_REQUIRE(testbed::isInstalled(programs + "postgres"), "install postgresql-15");
  const testbed::TemporaryDirectory directory;
  // PostgreSQL refuses to run as root.
  CommandLine launcher;
  if (::geteuid() == 0) {
    launcher = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep"};
    ASSERT_EQ(::chown(directory.path().c_str(), 65534, 65534), 0);
  }
  const std::string data = directory.file("data");
  support::ChildProcess creation(launcher + CommandLine{programs + "initdb", data, "--no-sync",
                                                        "--no-locale", "--auth=trust", "-Uweft"});
  ASSERT_EQ(creation.wait(100s), 0) << creation.errors();
  support::ChildProcess server(launcher + CommandLine{programs + "postgres", "-D", data, "-k",
                                                      directory.path(), "-h", "", "-F"});
  const std::string address = "dbname=postgres user=weft host=" + directory.path();
  testbed::awaitStart(server, "PostgreSQL", [&] { return PQping(address.c_str()) == PQPING_OK; });
  const auto dial = [&] { return PostgresClient(PQconnectdb(address.c_str()), PQfinish); };

  const TestRuntime runtime(1);
  const PostgresClient holder = dial();
  ASSERT_EQ(query(holder, "select 'held' from pg_advisory_lock(1)"), "held");
  onUserThread([&] {
    const PostgresClient client = dial();
    const WaitLimit limit(20ms);
    EXPECT_NE(query(client, "select pg_advisory_lock(1)").find("timed out"), std::string::npos);
  });
  meanwhile([&] { EXPECT_EQ(query(dial(), "select 'got' from pg_advisory_xact_lock(1)"), "got"); },
            [&] {
              const char* const waiting = "select count(*) from pg_locks where not granted";
              await([&] { return query(holder, waiting) == "2"; });
              EXPECT_EQ(query(holder, "select pg_advisory_unlock(1)"), "t");
            });
  EXPECT_EQ(server.stop(SIGINT), 0) << server.errors();
}

FileDescriptor bindToLoopback(int type, std::uint16_t port) {
  FileDescriptor socket(::socket(AF_INET, type, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  if (type == SOCK_STREAM) ::listen(socket.get(), 8);
  return socket;
}

// Its tests run in a network of their own, in which they are the name server and the web server.
class PrivateNetwork : public testing::Test {
 protected:
  // The namespaces are those of one kernel thread, and of the runtime that it starts.
  void inside(const Body& body) {
    std::ofstream(directory_.file("resolv.conf")) << "nameserver 127.0.0.1\noptions timeout:30\n";
    std::ofstream(directory_.file("nsswitch.conf")) << "hosts: dns\n";
    const std::jthread thread([&] {
      WEFT_REQUIRE(::unshare(CLONE_NEWNS | CLONE_NEWNET) == 0, "namespaces need root");
      WEFT_REQUIRE(::access("/var/run/nscd/socket", F_OK) != 0, "nscd would take the lookups");
      ASSERT_EQ(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
      for (const std::string name : {"resolv.conf", "nsswitch.conf"}) {
        ASSERT_EQ(::mount(directory_.file(name).c_str(), ("/etc/" + name).c_str(), nullptr, MS_BIND,
                          nullptr),
                  0);
      }
      ifreq loopback{{"lo"}};
      loopback.ifr_flags = IFF_UP;
      ASSERT_EQ(
          ::ioctl(FileDescriptor(::socket(AF_INET, SOCK_DGRAM, 0)).get(), SIOCSIFFLAGS, &loopback),
          0);
      names_ = bindToLoopback(SOCK_DGRAM, 53);
      const TestRuntime runtime(1);
      body();
    });
  }

  // Waits for a query, calls `beforeAnswer`, and answers that the address is 127.0.0.1.
  void answerQuery(const Body& beforeAnswer = [] {}) const {
    std::string packet(512, '\0');
    sockaddr_in client{};
    socklen_t length = sizeof client;
    auto* const address = reinterpret_cast<sockaddr*>(&client);
    const long size = ::recvfrom(names_.get(), packet.data(), packet.size(), 0, address, &length);
    ASSERT_GT(size, 12);
    packet.resize(size);
    packet.replace(2, 2, "\x81\x80");  // A response, without error.
    packet[7] = 1;                     // The number of answers.
    using namespace std::string_literals;
    packet += "\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\0\0\1"s;
    beforeAnswer();
    EXPECT_GT(::sendto(names_.get(), packet.data(), packet.size(), 0, address, length), 0);
  }

 private:
  const testbed::TemporaryDirectory directory_;
  FileDescriptor names_;
};

std::string lookUp() {
  const addrinfo hints{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  const int result = ::getaddrinfo("server.test.", nullptr, &hints, &found);
  if (result == EAI_SYSTEM) return std::generic_category().message(errno);
  if (result != 0) return ::gai_strerror(result);
  const std::string text = ::inet_ntoa(reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr);
  ::freeaddrinfo(found);
  return text;
}

TEST_F(PrivateNetwork, ALookupParksAndCanBeAbandoned) {
  inside([&] {
    meanwhile([] { EXPECT_EQ(lookUp(), "127.0.0.1"); }, [&] { answerQuery(); });
    meanwhile(
        [] {
          hostent entry{};
          hostent* found = nullptr;
          char buffer[1024];
          int error = 0;
          ::gethostbyname_r("server.test.", &entry, buffer, sizeof buffer, &found, &error);
          EXPECT_EQ(found, &entry);
        },
        [&] { answerQuery(); });

    std::stop_source source;
    Semaphore hasReturned(0);
    meanwhile(
        [&] {
          const WaitLimit limit(1h, source.get_token());
          EXPECT_EQ(lookUp(), "127.0.0.1");
          EXPECT_EQ(lookUp(), std::generic_category().message(ECANCELED));
          hasReturned.release();
        },
        [&] {
          answerQuery();
          answerQuery([&] {
            source.request_stop();
            hasReturned.acquire();
          });
        });
  });
}

// The page, or else libcurl's error.
std::string fetch(const char* url) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> client(curl_easy_init(),
                                                                   curl_easy_cleanup);
  std::string page;
  const curl_write_callback append = [](char* bytes, size_t, size_t size, void* into) {
    static_cast<std::string*>(into)->append(bytes, size);
    return size;
  };
  curl_easy_setopt(client.get(), CURLOPT_URL, url);
  curl_easy_setopt(client.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(client.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(client.get(), CURLOPT_IPRESOLVE, long{CURL_IPRESOLVE_V4});
  curl_easy_setopt(client.get(), CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(client.get(), CURLOPT_WRITEDATA, &page);
  const CURLcode result = curl_easy_perform(client.get());
  return result == CURLE_OK ? page : "failed";
}

TEST_F(PrivateNetwork, LibcurlFetchesByNameFromAServerOnItsOwnCore) {
  ASSERT_EQ(curl_global_init(CURL_GLOBAL_DEFAULT), CURLE_OK);
  inside([&] {
    const FileDescriptor listener = bindToLoopback(SOCK_STREAM, 80);
    const auto takeRequest = [&] {
      FileDescriptor client(::accept(listener.get(), nullptr, nullptr));
      std::string request;
      for (char byte = 0; !request.ends_with("\r\n\r\n") && ::read(client.get(), &byte, 1) == 1;) {
        request += byte;
      }
      EXPECT_TRUE(request.starts_with("GET /page HTTP/1.1")) << request;
      return client;
    };
    const std::string page(1'000'000, 'p');
    meanwhile([&] { EXPECT_TRUE(fetch("http://server.test./page") == page); },
              [&] {
                answerQuery();
                const std::string reply = "HTTP/1.0 200 OK\r\n\r\n" + page;
                EXPECT_EQ(::write(takeRequest().get(), reply.data(), reply.size()), reply.size());
              });

    std::stop_source source;
    FileDescriptor unanswered;
    meanwhile(
        [&] {
          const WaitLimit limit({}, source.get_token());
          EXPECT_EQ(fetch("http://127.0.0.1/page"), "failed");
        },
        [&] {
          unanswered = takeRequest();
          source.request_stop();
        });
  });
  curl_global_cleanup();
}

}  // namespace
}  // namespace weft::test
