// Who gets what, and clients that break the rules.
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cstring>
#include <filesystem>
#include <list>

#include "protocol/channel.h"
#include "rig.h"

namespace weft::arbiter {
namespace {

using support::FileDescriptor;

constexpr Message kHello{.header = {.type = MessageType::kHello}};

Message block(pid_t tid, std::uint32_t entry = 0) {
  return {.header = {.type = MessageType::kBlock}, .entry = entry, .tid = tid, .ticket = 1};
}

class Trust : public ScopeTest {
 protected:
  static std::string ruleForUser(const std::string& rights = "") {
    return "[users." + std::to_string(kUser) + "]\n" + rights;
  }

  FileDescriptor connectAs(uid_t user) const {
    EXPECT_EQ(::seteuid(user), 0);
    FileDescriptor connection = connectTo(socket);
    EXPECT_EQ(::seteuid(0), 0);
    return connection;
  }

  // Makes the test itself an application.
  FileDescriptor enrol() const {
    FileDescriptor connection = connectTo(socket);
    ask(connection.get(), MessageType::kHello, socket);
    return connection;
  }

  // What the arbiter says before it hangs up.
  static std::string lastWords(const FileDescriptor& connection) {
    if (!waitForHangUp(connection.get(), 20'000)) return "it did not hang up";
    std::string words;
    for (int attempt = 0; attempt < 3; ++attempt) {
      char text[512];
      const ssize_t length = ::recv(connection.get(), text, sizeof text, MSG_DONTWAIT);
      if (length > 0) words.append(text, length);
    }
    return words;
  }

  auto openFiles() const {
    return std::ranges::distance(
        std::filesystem::directory_iterator("/proc/" + std::to_string(arbiter->pid()) + "/fd"));
  }
};

TEST_F(Trust, OnlyThoseWithARuleCanEvenConnect) {
  EXPECT_TRUE(mentions(Child(*this, {.user = kUser}).process.errors(), "join the group weft"));
  reload("[groups." + std::to_string(kUser) + "]");
  Child member(*this, {.user = kUser});
  member.ask(1);
  EXPECT_TRUE(member.getsOnly(core));
  EXPECT_EQ(status().apps.at(0).uid, kUser);
  EXPECT_TRUE(mentions(Child(*this, {.user = kUser + 1}).process.errors(), "closed to this user"));

  reload("");
  EXPECT_TRUE(member.getsOnly({}));
  std::filesystem::permissions(socket, std::filesystem::perms::all);
  EXPECT_TRUE(mentions(Child(*this, {.user = kUser}).process.errors(), "may have no cores"));
}

TEST_F(Trust, AUserGetsNoBetterPriorityThanItsRuleAllows) {
  reload(ruleForUser("best_priority = 5"));
  Child greedy(*this, {.user = kUser});
  Child modest(*this);
  greedy.ask(1, 0);
  ASSERT_TRUE(greedy.getsOnly(core));
  modest.ask(1, 4);
  EXPECT_TRUE(modest.getsOnly(core));
}

TEST_F(Trust, AnArbiterThatIsOutOfOpenFilesSaysSoAndServesThoseThatItHas) {
  Child early(*this);
  early.ask(1);
  ASSERT_TRUE(early.getsOnly(core));
  rlimit usual{};
  ASSERT_EQ(::prlimit(arbiter->pid(), RLIMIT_NOFILE, nullptr, &usual), 0);
  const auto inUse = static_cast<rlim_t>(openFiles());
  for (const rlim_t limit : {inUse, inUse + 3, inUse + 10}) {
    const rlimit low{limit, usual.rlim_max};
    ASSERT_EQ(::prlimit(arbiter->pid(), RLIMIT_NOFILE, &low, nullptr), 0);
    EXPECT_TRUE(mentions(Child(*this).process.errors(), "run out of open files")) << limit;
    EXPECT_EQ(status().apps.at(0).cpus, core);
    early.ask(0);
    EXPECT_TRUE(early.getsOnly({}));
    early.ask(1);
    EXPECT_TRUE(early.getsOnly(core));
    ASSERT_EQ(::prlimit(arbiter->pid(), RLIMIT_NOFILE, &usual, nullptr), 0);
    EXPECT_EQ(status().warnings, std::vector<std::string>{});
  }
  expectService();
}

TEST_F(Trust, AThreadIsFoundInAnotherPidNamespace) {
  Child app(*this, {}, {"unshare", "--pid", "--fork", "--kill-child"});
  app.ask(1);
  ASSERT_TRUE(eventually([&] { return app.cores() == core && app->threads[0].runsOn == core[0]; }));
  EXPECT_EQ(app->pid, 1);
  EXPECT_EQ(getAffinity(status().apps.at(0).pid), reserved);
  EXPECT_EQ(app.misplaced(), 0u);
  app.process.stop(SIGKILL);
}

TEST_F(Trust, AThreadOfAnotherProcessIsLeftAlone) {
  const ChildProcess victim({"sleep", "60"});
  const std::string home = cpusetOf(victim.pid());
  const auto connection = enrol();
  sendMessage(connection.get(), block(victim.pid()));
  EXPECT_TRUE(mentions(lastWords(connection), "a thread that is not its own"));
  EXPECT_EQ(cpusetOf(victim.pid()), home);
}

TEST_F(Trust, TheSharedPageCannotBeChanged) {
  const auto connection = connectTo(socket);
  const Reply reply = ask(connection.get(), MessageType::kHello, socket);
  const FileDescriptor reopened(
      ::open(("/proc/self/fd/" + std::to_string(reply.grantPage.get())).c_str(), O_RDWR));
  for (const int page : {reply.grantPage.get(), reopened.get()}) {
    EXPECT_EQ(::mmap(nullptr, 8, PROT_WRITE, MAP_SHARED, page, 0), MAP_FAILED);
    EXPECT_EQ(::write(page, "x", 1), -1);
    EXPECT_EQ(::ftruncate(page, 0), -1);
    void* readable = ::mmap(nullptr, 8, PROT_READ, MAP_SHARED, page, 0);
    ASSERT_NE(readable, MAP_FAILED);
    EXPECT_EQ(::mprotect(readable, 8, PROT_WRITE), -1);
    ::munmap(readable, 8);
  }
}

TEST_F(Trust, GarbageAndHalfAMessageAreRefusedWithTheCause) {
  const std::string hello(reinterpret_cast<const char*>(&kHello), sizeof kHello);
  const std::pair<std::string, const char*> cases[] = {
      {"W", "too short"},
      {"GET / HTTP/1.1\r\n\r\n", "not Weft's protocol"},
      {hello.substr(0, hello.size() / 2), "wrong size"},
      {hello + std::string(100'000, 'x'), "wrong size"},
      {std::string(hello).replace(4, 1, "\x09"), "versions differ"},
      {std::string(hello).replace(6, 1, "\x04"), "did not begin with a hello"},
  };
  for (const auto& [packet, cause] : cases) {
    const auto connection = connectTo(socket);
    ::send(connection.get(), packet.data(), packet.size(), 0);
    EXPECT_TRUE(mentions(lastWords(connection), cause));
  }
  expectService();
}

TEST_F(Trust, AnApplicationCannotHaveAnothersThreadProtected) {
  Child other(*this);
  const FileDescriptor connection = enrol();
  sendMessage(connection.get(), {.header = {.type = MessageType::kProtect}, .tid = other->pid});
  EXPECT_TRUE(eventually(
      [&] { return status().apps.back().protectionReason == "it has no shared thread"; }));
  EXPECT_FALSE(isRealTime(other->pid));
}

TEST_F(Trust, MessagesOutOfTurnEndOnlyTheirSender) {
  const pid_t self = ::gettid();
  const std::pair<std::vector<Message>, const char*> cases[] = {
      {{kHello}, "hello twice"},
      {{block(self, kMaxEntries - 1)}, "entry outside its page"},
      {{block(self, 0), block(self, 1)}, "one thread in two entries"},
      {{block(self), block(self + 1)}, "two threads in one entry"},
  };
  Child bystander(*this);
  bystander.ask(1);
  ASSERT_TRUE(bystander.getsOnly(core));
  for (const auto& [messages, cause] : cases) {
    const auto connection = enrol();
    for (const Message& message : messages) sendMessage(connection.get(), message);
    EXPECT_TRUE(mentions(lastWords(connection), cause));
  }
  EXPECT_EQ(status().grants, 1u);
  EXPECT_EQ(status().apps.at(0).cpus, core);
}

TEST_F(Trust, AFloodIsSlowedWhileOthersAreServed) {
  const auto connection = enrol();
  std::atomic<int> sent = 0;
  const auto begin = std::chrono::steady_clock::now();
  std::jthread flooder([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && sendMessage(connection.get(), makeRequestMessage({}))) ++sent;
  });
  EXPECT_TRUE(eventually([&] { return sent > 12'000; }, 60s));
  expectService();
  const int total = sent;
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - begin;
  // The burst, the rate, and what the socket holds.
  EXPECT_LT(total, 10'000 + 5'000 * time.count() + 1'000);
}

TEST_F(Trust, ClientsThatNeverSpeakOrNeverReadHoldFewDescriptors) {
  reload(ruleForUser());
  const auto before = openFiles();
  std::vector<FileDescriptor> connections;
  for (int count = 0; count < 300; ++count) {
    connections.push_back(connectAs(kUser));
    connections.push_back(connectTo(socket));
    sendMessage(connections.back().get(), {.header = {.type = MessageType::kQueryStatus}});
  }
  EXPECT_TRUE(mentions(lastWords(connections.front()), "too many silent connections"));
  expectService();
  EXPECT_TRUE(eventually([&] { return openFiles() <= before + 64; }));
}

TEST_F(Trust, AUserCannotRegisterProcessesWithoutEnd) {
  reload(ruleForUser());
  std::list<Child> apps;
  // On a slow machine the user may run out of its share of time first, for a while.
  while (apps.size() < 128) {
    const Child& app =
        apps.emplace_back(*this, Board::Setup{.threads = 0, .user = kUser, .insists = true});
    app->rests = true;
    ASSERT_TRUE(eventually([&] { return app->pid != 0; }));
  }
  EXPECT_TRUE(eventually([&] {
    return mentions(Child(*this, {.user = kUser}).process.errors(), "too many applications");
  }));
  expectService();
}

TEST_F(Trust, NotEvenRootCanRegisterMoreThan256Applications) {
  std::list<Child> apps;
  while (apps.size() < 256) apps.emplace_back(*this, Board::Setup{.threads = 0})->rests = true;
  EXPECT_TRUE(mentions(Child(*this).process.errors(), "too many applications (at most 256"));
  EXPECT_EQ(status().apps.size(), 256u);
  apps.pop_back();
  ASSERT_TRUE(eventually([&] { return status().apps.size() == 255; }));
  expectService();
}

TEST_F(Trust, OnlyRootCanConnectBeyond2048Connections) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  WEFT_REQUIRE(files.rlim_max >= 4096 && ::setrlimit(RLIMIT_NOFILE, &files) == 0,
               "it takes 4,096 descriptors");
  reload("[groups." + std::to_string(::getegid()) + "]");
  // Each user may have 64 that are silent.
  std::vector<FileDescriptor> connections(2048);
  for (uid_t index = 0; index < connections.size(); ++index) {
    connections[index] = connectAs(kUser + index / 64);
  }
  EXPECT_TRUE(mentions(lastWords(connectAs(kUser - 1)), "too many connections"));
  EXPECT_TRUE(
      std::ranges::none_of(connections, [](auto& one) { return waitForHangUp(one.get(), 0); }));
  expectService();
  connections.resize(2000);
  EXPECT_TRUE(eventually([&] { return openFiles() < 2040; }));
  EXPECT_NO_THROW(ask(connectAs(kUser - 1).get(), MessageType::kQueryStatus, socket));
}

TEST_F(Trust, ASocketThatLingersDoesNotHoldUpTheArbiter) {
  // A connection with data that it can never deliver takes an hour to close.
  const FileDescriptor server(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  FileDescriptor lingering(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  ASSERT_TRUE(::bind(server.get(), generic, size) == 0 && ::listen(server.get(), 1) == 0 &&
              ::getsockname(server.get(), generic, &size) == 0 &&
              ::connect(lingering.get(), generic, size) == 0);
  const std::string data(1 << 16, 'x');
  while (::send(lingering.get(), data.data(), data.size(), MSG_DONTWAIT) > 0) continue;
  const linger anHour{1, 3600};
  ::setsockopt(lingering.get(), SOL_SOCKET, SO_LINGER, &anHour, sizeof anHour);

  iovec part{const_cast<Message*>(&kHello), sizeof kHello};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  const msghdr packet{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  cmsghdr* rights = CMSG_FIRSTHDR(&packet);
  *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  const int fd = lingering.get();
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);

  // While the arbiter is stopped, the packet comes to hold the last reference.
  arbiter->signal(SIGSTOP);
  const auto connection = connectTo(socket);
  const bool kernelRefused = ::sendmsg(connection.get(), &packet, 0) < 0 && errno == EPERM;
  const linger none{};
  if (kernelRefused) ::setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
  lingering.reset();
  arbiter->signal(SIGCONT);
  EXPECT_TRUE(kernelRefused || mentions(lastWords(connection), "carries descriptors"));
  expectService();
}

TEST_F(Trust, ANameStaysTextInTheLogAndTheStatus) {
  const std::string link = directory.file("a\n<3>\x1b[2J");
  std::filesystem::create_symlink(program("arbiter_probe"), link);
  const Probe probe({});
  const ChildProcess process({link, probe.command()[1], socket});
  ASSERT_TRUE(eventually([&] { return probe->pid != 0; }));
  EXPECT_EQ(status().apps.at(0).name, "a\\x0a<3>\\x1b[2J");
  EXPECT_TRUE(mentions(arbiter->errors(), "weft-arbiter: a\\x0a<3>\\x1b[2J (pid"));
}

}  // namespace
}  // namespace weft::arbiter
