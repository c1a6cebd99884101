// A real arbiter with --allocations: the files, the rights that they give, and real servers.
#include <sys/stat.h>

#include <deque>
#include <filesystem>

#include "protocol/channel.h"
#include "puppet.h"
#include "rig.h"
#include "support/files.h"
#include "support/folder.h"
#include "testbed/idle_cgroup.h"
#include "testbed/memcached.h"
#include "testbed/needs.h"
#include "testbed/web_server.h"

namespace weft::arbiter {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLibrary = "libweft-preload.so";

class Allocating : public ScopeTest {
 protected:
  Allocating() { moreFlags = {"--allocations=" + store}; }

  std::string folderOf(const std::string& name) const { return store + "/" + name; }
  std::string fileOf(const std::string& name) const { return folderOf(name) + ".toml"; }

  // A container has only the allocation's folder, and does not pass through the closed store. A
  // descriptor that the test's children inherit stands for that mount.
  std::string mount(const std::string& name) {
    const auto& folder = mounts.emplace_back(::open(folderOf(name).c_str(), O_PATH));
    return "/proc/self/fd/" + std::to_string(folder.get());
  }

  void write(const std::string& name, const std::string& text) const {
    writeText(store + "/.new", text);
    fs::rename(store + "/.new", fileOf(name));
  }

  // Returns the path of the socket.
  std::string allocate(const std::string& name, const std::string& text = "max_cores = 1") {
    write(name, text);
    EXPECT_TRUE(eventually([&] { return fs::is_socket(folderOf(name) + "/arbiter.sock"); }));
    return mount(name) + "/arbiter.sock";
  }

  testing::AssertionResult logs(const std::string& part) {
    eventually([&] { return mentions(arbiter->errors(), part); });
    return mentions(arbiter->errors(), part);
  }

  AppStatus statusOf(pid_t pid) const {
    const auto apps = status().apps;
    const auto app = std::ranges::find(apps, pid, &AppStatus::pid);
    return app != apps.end() ? *app : AppStatus{};
  }
  bool getsTheCore(pid_t pid) const {
    return eventually([&] { return statusOf(pid).cpus == core; });
  }

  template <typename Action>
  static std::string refusalOf(Action action) try {
    action();
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }

  // Does what a container's runtime does, with a new allocation "a": one mount and one variable.
  // More variables may follow.
  CommandLine container() {
    allocate("a");
    const std::string place = directory.file("run");
    fs::create_directory(place);
    return {"unshare",
            "--mount",
            "sh",
            "-ec",
            R"(mount --bind -o ro "$0" "$1"; shift; exec "$@")",
            folderOf("a"),
            place,
            "env",
            "LD_PRELOAD=" + place + "/" + kLibrary,
            "WEFT_MODE=lend"};
  }

  inline static const std::string library = program("../lib/weft/container/") + kLibrary;
  // With a name in it, this is longer than a socket's path may be.
  const std::string store = directory.file(std::string(100, 'd'));
  std::vector<support::FileDescriptor> mounts;
};

TEST_F(Allocating, AFileGivesCoresUntilItIsRemovedAndOutlivesTheArbiter) {
  const std::string path = allocate("a", "max_cores = 1\nbest_priority = 3");
  EXPECT_EQ(fs::status(store).permissions(), fs::perms::owner_all);
  EXPECT_TRUE(support::readFile(folderOf("a") + "/" + kLibrary) ==
              support::readFile(library).value());
  EXPECT_EQ(fs::hard_link_count(folderOf("a") + "/" + kLibrary), 1);

  Probe app({.laterUser = kUser});
  const ChildProcess process(app.command() + CommandLine{path});
  app.ask(1, 0);
  ASSERT_TRUE(app.getsOnly(core));
  EXPECT_EQ(statusOf(process.pid()).priority, 3);
  EXPECT_EQ(statusOf(process.pid()).allocation, "a");

  write("a", "max_cores = 1\nnamespace = 'shop'\npod = \"cache\\n0\"\ncontainer = 'main'");
  EXPECT_TRUE(eventually([&] {
    return statusOf(process.pid()).labels == PodLabels{"shop", "cache\\x0a0", "main"};
  }));
  EXPECT_EQ(statusOf(process.pid()).grants, 1);

  arbiter->signal(SIGKILL);
  arbiter->wait(20s);
  start();
  EXPECT_TRUE(getsTheCore(process.pid()));
  EXPECT_EQ(statusOf(process.pid()).labels.podNamespace, "shop");
  EXPECT_TRUE(mentions(Child(*this, {.user = kUser}).process.errors(), "closed to this user"));

  fs::remove(fileOf("a"));
  EXPECT_TRUE(app.getsOnly({}));
  EXPECT_TRUE(eventually([&] { return status().apps.empty() && !fs::exists(path); }));
  EXPECT_TRUE(fs::exists(folderOf("a") + "/" + kLibrary));
  write("a", "max_cores = 1");
  EXPECT_TRUE(app.getsOnly(core)) << "the folder is the one that is mounted";
}

TEST_F(Allocating, ABadFileIsLoggedAndHarmsNothing) {
  Puppet server(allocate("good"), {.id = 1});
  server.askForCores(1);
  ASSERT_TRUE(getsTheCore(server.pid()));

  write("good", "max_cores = 'two'");
  EXPECT_TRUE(logs("good.toml:1: max_cores must be a whole number"));
  write("large", std::string(20'000, '#'));
  EXPECT_TRUE(logs("large.toml: an allocation must be a file of up to 16 KiB"));
  ASSERT_EQ(::mkfifo(fileOf("pipe").c_str(), 0600), 0);
  fs::create_symlink(fileOf("good"), fileOf("link"));
  fs::create_directory_symlink(directory.path(), folderOf("astray"));
  for (const char* name : {"astray", "a b\n", "containers"}) write(name, "max_cores = 1");
  for (const char* part : {"pipe.toml: an allocation must", "link.toml: an allocation must",
                           "if that is a file or a link, remove it", "a b\\x0a.toml: rename",
                           "containers.toml is ignored"}) {
    EXPECT_TRUE(logs(part));
  }
  EXPECT_FALSE(fs::exists(directory.file("arbiter.sock")));

  // As an editor on Windows saves it: in place, beside a backup.
  writeText(fileOf("good") + "~", "nonsense");
  writeText(store + "/.#good.toml", "nonsense");
  writeText(fileOf("good"), "\xef\xbb\xbfmax_cores = 1\r\npod = \"p\"\r\n");
  EXPECT_TRUE(eventually([&] { return statusOf(server.pid()).labels.pod == "p"; }));
  EXPECT_EQ(statusOf(server.pid()).cpus, core);
  EXPECT_FALSE(mentions(arbiter->errors(), "#good"));
}

TEST_F(Allocating, ReplacesWhatAContainerHasLeftInItsFolderAndFollowsNoLink) {
  const std::string victim = directory.file("victim");
  writeText(victim, "untouched");
  for (const char* name : {"links", "pipes", "forged"}) allocate(name);
  stop();
  for (const char* file : {kLibrary, "arbiter.sock"}) {
    for (const char* name : {"links", "pipes"}) fs::remove(folderOf(name) + "/" + file);
    fs::create_symlink(victim, folderOf("links") + "/" + file);
    ASSERT_EQ(::mkfifo((folderOf("pipes") + "/" + file).c_str(), 0666), 0);
  }
  writeText(folderOf("forged") + "/" + kLibrary, std::string(fs::file_size(library), 'x'));
  fs::create_directory(folderOf("forged") + "/arbiter.sock");
  const auto permissions = fs::status(victim).permissions();

  start();
  for (const char* name : {"links", "pipes", "forged"}) {
    SCOPED_TRACE(name);
    EXPECT_TRUE(statusAt(mount(name) + "/arbiter.sock"));
    ASSERT_TRUE(fs::is_regular_file(fs::symlink_status(folderOf(name) + "/" + kLibrary)));
    EXPECT_TRUE(support::readFile(folderOf(name) + "/" + kLibrary) == support::readFile(library));
  }
  EXPECT_EQ(support::readFile(victim), "untouched");
  EXPECT_EQ(fs::status(victim).permissions(), permissions);
}

TEST_F(Allocating, NamesAFolderThatAContainerHasPutInPlaceOfTheLibrary) {
  allocate("a");
  stop();
  const std::string place = folderOf("a") + "/" + kLibrary;
  fs::remove(place);
  fs::create_directories(place + "/child");
  start();
  EXPECT_TRUE(logs(std::string(kLibrary) + " (Directory not empty); remove it"));
  fs::remove_all(place);
  EXPECT_TRUE(eventually([&] { return fs::is_regular_file(place); }));
}

TEST_F(Allocating, RootInOneSharesNothingWithRootInAnotherOrOnTheHost) {
  const std::string first = allocate("a", "max_cores = 1\npod = 'one'\nnamespace = 'shop'");
  Puppet own(first, {.id = 7}, 0, "own");
  Puppet worker(first, {.id = 7}, kUser, "own");
  Puppet other(allocate("b", "max_cores = 1\npod = 'two'"), {.id = 7}, 0, "other");
  Puppet host(socket, {.id = 7}, 0, "host");
  for (Puppet* server : {&own, &worker, &other, &host}) server->sendReport();
  EXPECT_EQ(statusOf(own.pid()).group, statusOf(worker.pid()).group);
  EXPECT_EQ(
      (std::set{statusOf(own.pid()).group, statusOf(other.pid()).group, statusOf(host.pid()).group}
           .size()),
      3);

  host.askForCores(1);
  ASSERT_TRUE(getsTheCore(host.pid()));
  const Status seen = queryStatus(first);
  EXPECT_EQ(seen.apps.size(), 2);
  for (const AppStatus& app : seen.apps) EXPECT_EQ(app.name, "own");
  EXPECT_EQ(seen.grants, 0);

  for (const std::string& app : {std::to_string(other.pid()), std::to_string(host.pid()),
                                 std::string("two"), std::string("host")}) {
    const std::string refusal = own.change({.app = app, .isOn = false});
    EXPECT_TRUE(mentions(refusal, "no application has"));
    EXPECT_TRUE(
        refusal.ends_with("choose from own (pid " + std::to_string(own.pid()) + ", shop/one)"))
        << refusal;
  }
  EXPECT_TRUE(
      mentions(own.change({.app = "own", .priority = 0}), "'a' allows at best --priority=1"));
  EXPECT_TRUE(mentions(own.change({.app = "own", .minCores = 2}), "at most --min_cores=1"));
  EXPECT_EQ(own.change({.app = "own", .priority = 2}), "");
  EXPECT_EQ(host.change({.app = "shop/one", .isOn = false}), "");
  EXPECT_EQ(worker.orders().group.settings, (ServerSettings{.priority = 2, .isOn = false}));
  EXPECT_EQ(other.orders().group.settings, ServerSettings{});
  EXPECT_EQ(host.orders().group.settings, ServerSettings{});
}

TEST_F(Allocating, AProcessCannotUseTwoSocketsAtOnce) {
  const std::string first = allocate("a");
  const std::string second = allocate("b");
  ServerLink link(connectTo(first), first);
  link.send({.group = {.id = 1}});
  ASSERT_TRUE(eventually([&] { return link.receive().has_value(); }));
  for (const std::string& path : {second, socket}) {
    EXPECT_TRUE(mentions(refusalOf([&] { ask(connectTo(path).get(), MessageType::kHello, path); }),
                         "use only one"));
  }
  EXPECT_EQ(statusOf(::getpid()).allocation, "a");
}

TEST_F(Allocating, TheStandingOneFollowsTheConfiguration) {
  Puppet server(mount("containers") + "/arbiter.sock", {.id = 1});
  server.sendReport();
  server.askForCores(1);
  EXPECT_TRUE(getsTheCore(server.pid()));
  reload("[containers]\nmax_cores = 0");
  EXPECT_TRUE(eventually([&] { return server.orders().allowedCores == 0; }));
  EXPECT_TRUE(eventually([&] { return statusOf(server.pid()).cpus.empty(); }));
  EXPECT_TRUE(mentions(statusOf(server.pid()).stateReason, "under [containers]"));

  stop();
  fs::remove_all(folderOf("containers"));
  start();
  EXPECT_TRUE(fs::is_empty(store));
}

TEST_F(Allocating, RootThereIsBoundByLimitsAndMakesWayForOthers) {
  const std::string first = allocate("a");
  const std::string second = allocate("b");
  std::vector<support::FileDescriptor> silent;
  const auto bystander = connectTo(second);
  while (silent.size() <= 128) silent.push_back(connectTo(first));
  EXPECT_TRUE(waitForHangUp(silent.front().get(), 20'000));
  EXPECT_FALSE(waitForHangUp(bystander.get(), 0));
  silent.clear();

  std::deque<Puppet> crowd;
  const auto join = [&](const std::string& path) {
    Puppet& puppet = crowd.emplace_back(path, ServerGroup{});
    std::string refusal;
    // On a busy machine, so many hellos can use up the allocation's share of the arbiter's time.
    eventually(
        [&] { return !(refusal = refusalOf([&] { puppet.sayHello(); })).ends_with("later"); });
    return refusal;
  };
  for (int count = 0; count < 128; ++count) ASSERT_EQ(join(first) + join(second), "");
  EXPECT_TRUE(mentions(join(first), "128 an allocation"));
  EXPECT_TRUE(mentions(join(allocate("none", "max_cores = 0")), "no cores"));
  EXPECT_EQ(status().apps.size(), 256) << "a newcomer that was refused has displaced another";
  EXPECT_EQ(join(allocate("c")), "");
  expectService();
}

TEST_F(Allocating, OneTooManyWaitsUntilAnotherEnds) {
  stop();
  for (int name = 1000; name <= 2024; ++name) write(std::to_string(name), "max_cores = 1");
  // This arbiter finds no library, of which it would make a thousand copies.
  fs::create_directory(directory.file("bin"));
  CommandLine command = arbiterCommand();
  fs::copy_file(command[0], directory.file("bin/weft-arbiter"));
  command[0] = directory.file("bin/weft-arbiter");
  arbiter.emplace(command);
  EXPECT_TRUE(logs("containers get no library"));
  EXPECT_TRUE(logs("there are 1024 allocations already"));
  EXPECT_FALSE(fs::exists(folderOf("2024")));
  fs::remove(fileOf("1000"));
  EXPECT_TRUE(logs("serving the allocation '2024'"));
}

TEST_F(Allocating, ChurnLeavesNothingInTheArbiter) {
  const auto descriptors = [&] {
    return support::listFolder("/proc/" + std::to_string(arbiter->pid()) + "/fd").size();
  };
  // The arbiter keeps a few descriptors from its first grant on.
  expectService();
  ASSERT_TRUE(eventually([&] { return status().apps.empty(); }));
  const std::size_t before = descriptors();
  std::deque<Puppet> survivors;
  std::vector<support::FileDescriptor> silent;
  for (int pod = 0; pod < 10; ++pod) {
    const std::string name = "pod-" + std::to_string(pod);
    const std::string path = allocate(name);
    silent.push_back(connectTo(path));
    survivors.emplace_back(path, ServerGroup{.id = 1}).sendReport();
    survivors.back().askForCores(1);
    fs::remove(fileOf(name));
    fs::remove_all(folderOf(name));
  }
  EXPECT_TRUE(eventually([&] { return status().apps.empty(); }));
  EXPECT_TRUE(eventually([&] { return descriptors() <= before; }));
  EXPECT_EQ(support::listFolder(store), std::vector<std::string>{"containers"});
}

TEST_F(Allocating, RefusesAFolderThatIsInUseOrOpenAndRemakesOneThatIsRemoved) {
  const auto complaintAbout = [&](const std::string& folder) {
    ChildProcess second({program("weft-arbiter"), "--scope=" + scope + "-2",
                         "--socket=" + socket + "2", "--allocations=" + folder});
    EXPECT_EQ(second.wait(20s), 1);
    return second.errors();
  };
  EXPECT_TRUE(mentions(complaintAbout(store + "/"), "another weft-arbiter serves"));
  EXPECT_TRUE(mentions(complaintAbout(configFile), "Not a directory"));
  fs::create_directory(directory.file("open"));
  fs::permissions(directory.file("open"), fs::perms::all);
  EXPECT_TRUE(mentions(complaintAbout(directory.file("open")), "others than root can write"));
  const auto permissions = fs::status(directory.path()).permissions();
  EXPECT_TRUE(mentions(complaintAbout(directory.path()), "a folder of its own"));
  EXPECT_EQ(fs::status(directory.path()).permissions(), permissions);

  fs::rename(store, directory.file("old"));
  EXPECT_TRUE(eventually([&] { return fs::is_socket(folderOf("containers") + "/arbiter.sock"); }));
  EXPECT_TRUE(statusAt(allocate("a")));
}

TEST_F(Allocating, MemcachedShowsDemandBeyondItsCoresAndReturnsAfterARestart) {
  const testbed::Memcached server(
      {.launcher = container() + CommandLine{"WEFT_POLICY=fixed:3"}, .arguments = {"-t", "4"}});
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(getsTheCore(server.pid()));
    EXPECT_TRUE(eventually([&] { return statusOf(server.pid()).demandCores == 3; }));
    EXPECT_EQ(statusOf(server.pid()).requestedCores, 1);
    EXPECT_EQ(server.ask("set k 0 0 1\r\nv"), "STORED\r\n");
    stop();
    start();
  }
  fs::remove(fileOf("a"));
  EXPECT_TRUE(eventually([&] { return status().apps.empty() && server.allowedCpus() == all; }));
  EXPECT_TRUE(mentions(server.ask("get k"), "VALUE k"));
}

TEST_F(Allocating, MemcachedGetsNoCoresWhileItHasACpuLimit) {
  if (status().cgroupVersion == 2) {
    GTEST_SKIP() << "on cgroup v2, an application leaves its cpu cgroup for the scope";
  }
  const testbed::IdleCgroup group;
  const auto limit = [&](const char* quota) {
    ASSERT_TRUE(support::writeFile(group.path() + "/cpu.cfs_quota_us", quota));
  };
  ASSERT_TRUE(support::writeFile(group.path() + "/cpu.idle", "0"));
  limit("50000");
  const testbed::Memcached server(
      {.launcher = group.launcher() + container() + CommandLine{"WEFT_MIN_CORES=1"}});
  const auto isRefused = [&] {
    const AppStatus app = statusOf(server.pid());
    return app.state == State::kNoCores && !app.mode && mentions(app.stateReason, "CPU limit");
  };
  EXPECT_TRUE(eventually(isRefused));
  EXPECT_EQ(status().grants, 0);
  EXPECT_EQ(server.ask("set k 0 0 1\r\nv"), "STORED\r\n");
  limit("-1");
  EXPECT_TRUE(getsTheCore(server.pid()));
  limit("50000");
  EXPECT_TRUE(eventually(isRefused));
}

TEST_F(Allocating, NginxsWorkersAreOneApplicationThoughTheyDropTheirPrivileges) {
  WEFT_REQUIRE(testbed::isInstalled("nginx"), "install nginx-light");
  const testbed::WebServer server(
      {.launcher = container() + CommandLine{"WEFT_MIN_CORES=1"}, .workers = 2, .asService = true});
  const auto workers = server.workerPids();
  EXPECT_TRUE(eventually([&] {
    const AppStatus first = statusOf(workers.at(0));
    const AppStatus second = statusOf(workers.at(1));
    return first.mode && second.mode && first.group == second.group &&
           first.cpus.size() + second.cpus.size() == 1;
  })) << server.errors();
}

TEST_F(Allocating, HaproxyInAChrootSaysWhatItLacksAndJoinsOnceThatIsMounted) {
  WEFT_REQUIRE(testbed::isInstalled("haproxy"), "install haproxy");
  const testbed::WebServer server({.program = testbed::WebProgram::kHaproxy,
                                   .launcher = container() + CommandLine{"WEFT_MIN_CORES=1"},
                                   .asService = true});
  ASSERT_TRUE(eventually([&] { return mentions(server.errors(), "inside the new root too"); }));

  const pid_t worker = server.workerPids().at(0);
  const std::string id = std::to_string(worker);
  const std::string place =
      fs::read_symlink("/proc/" + id + "/root").string() + directory.file("run");
  fs::create_directories(place);
  support::ChildProcess mounting(
      {"nsenter", "--mount", "--target", id, "mount", "--bind", "-o", "ro", folderOf("a"), place});
  ASSERT_EQ(mounting.wait(20s), 0) << mounting.errors();
  EXPECT_TRUE(getsTheCore(worker)) << server.errors();
  stop();
  start();
  EXPECT_TRUE(getsTheCore(worker)) << server.errors();
}

}  // namespace
}  // namespace weft::arbiter
