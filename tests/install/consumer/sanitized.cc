// sanitized CASE: a user's program, for check-sanitizers. Most cases are correct, and hand plain
// data from one thread to another through one of Weft's primitives. The rest have a planted fault.

#include <sys/socket.h>
#include <unistd.h>
#include <weft/c.h>
#include <weft/weft.h>

#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Body = std::function<void()>;
using Stop = const std::stop_token&;

void require(bool condition, int line = __builtin_LINE()) {
  if (condition) return;
  std::fprintf(stderr, "the check in line %d failed\n", line);
  std::abort();
}

void use(void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

weft::ThreadId start(Body body) { return weft::createThreadOrWait(std::move(body)); }

// Runs `body` on several user threads and a plain one at once.
void onMany(const Body& body, int count = 4) {
  std::vector<weft::ThreadId> threads(count);
  for (auto& thread : threads) thread = start(body);
  weft::runBlocking(body);
  for (const auto thread : threads) weft::join(thread);
}

// One thread writes and then calls `give`, and the caller calls `take` and then writes. Either may
// come first, and the taker may have been parked.
void handOver(const std::function<void(int round)>& give,
              const std::function<void(int round)>& take) {
  for (int round = 0; round < 3; ++round) {
    int data = 0;
    const auto giver = start([&] {
      if (round == 1) weft::sleep(2ms);
      data = 1;
      give(round);
    });
    if (round == 2) weft::sleep(2ms);
    take(round);
    require(data++ == 1);
    weft::join(giver);
  }
}

// Threads count between `lock` and `unlock`, and now and then make the others wait.
void countUnder(const Body& lock, const Body& unlock) {
  int count = 0;
  onMany([&] {
    for (int round = 0; round < 50; ++round) {
      lock();
      if (++count % 8 == 0) weft::yield();
      unlock();
    }
  });
  require(count == 250);
}

void useLocks() {
  weft::Mutex mutex;
  countUnder([&] { mutex.lock(); }, [&] { mutex.unlock(); });
  countUnder([&] { require(mutex.try_lock_for(1h)); }, [&] { mutex.unlock(); });
  weft::SpinLock spinLock;
  countUnder([&] { spinLock.lock(); }, [&] { spinLock.unlock(); });
  weft::Semaphore permit(1);
  countUnder([&] { permit.acquire(); }, [&] { permit.release(); });
  weft_mutex inC{};
  countUnder([&] { weft_mutex_lock(&inC); }, [&] { weft_mutex_unlock(&inC); });
  weft_spin_lock spinLockInC{};
  countUnder([&] { weft_spin_lock_lock(&spinLockInC); },
             [&] { weft_spin_lock_unlock(&spinLockInC); });

  weft::SharedMutex shared;
  int count = 0;
  onMany([&] {
    for (int round = 0; round < 50; ++round) {
      if (round % 3 != 0 || !shared.try_lock()) {
        round % 2 == 0 ? shared.lock() : require(shared.try_lock_until(1h));
      }
      if (++count % 4 == 0) weft::yield();
      shared.unlock();
      if (round % 3 != 0 || !shared.try_lock_shared()) shared.lock_shared();
      if (count % 4 == 0) weft::yield();
      shared.unlock_shared();
    }
  });
}

void useConditions() {
  const weft::ThreadId self = weft::thisThread();
  handOver([&](int) { weft::signal(self); }, [](int) { weft::block(); });
  weft::Semaphore semaphore;
  handOver([&](int) { semaphore.release(); },
           [&](int) {
             while (!semaphore.tryAcquire()) weft::sleep(100us);
           });
  weft::WaitGroup group(1);
  handOver([&](int) { group.done(); }, [&](int) { group.wait(), group.add(); });
  int parts[4] = {};
  group.add(3);
  for (int& part : parts) start([&group, &part] { part = 1, group.done(); });
  group.wait();
  require(parts[0] + parts[1] + parts[2] + parts[3] == 4);

  weft::Channel<std::string> channel(1);
  const std::string text(100, 'x');
  handOver([&](int) { channel.send(text); }, [&](int) { require(channel.receive() == text); });
  onMany([&] {
    for (int round = 0; round < 30; ++round) channel.send(text), channel.receive();
  });
  handOver([&](int) { channel.send(text); },
           [&](int) { weft::select(weft::onReceive(channel, [](const auto&) {})); });
  weft::Promise<int> promises[3];
  handOver([&](int round) { promises[round].setValue(7); },
           [&](int round) { require(promises[round].getFuture().get() == 7); });
}

void cancelEach(const std::function<void(Stop)>& wait) {
  std::stop_source sources[3];
  handOver([&](int round) { sources[round].request_stop(); },
           [&](int round) { wait(sources[round].get_token()); });
}

std::pair<weft::Descriptor, weft::Descriptor> connectedPair() {
  int ends[2];
  require(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  return {weft::Descriptor::adopt(ends[0]).value, weft::Descriptor::adopt(ends[1]).value};
}

void useCancellation() {
  cancelEach([](Stop stop) { weft::sleep(1h, stop); });
  cancelEach([](Stop stop) { weft::block({}, stop); });
  cancelEach([](Stop stop) { weft::Semaphore().acquire({}, stop); });
  cancelEach([](Stop stop) { weft::Channel<int>(1).receive({}, stop); });
  cancelEach([](Stop stop) { weft::select(weft::onStop(stop, [] {})); });
  cancelEach([](Stop stop) {
    std::byte byte[1];
    require(!connectedPair().first.read(byte, {}, stop));
  });
  cancelEach([](Stop stop) {
    weft::TaskGroup group(stop);
    for (int task = 0; task < 3; ++task) group.spawn([](Stop own) { weft::sleep(1h, own); });
  });

  for (int round = 0; round < 10; ++round) {
    std::string cause;
    try {
      weft::TaskGroup group;
      group.spawn([&](Stop stop) {
        while (!stop.stop_requested()) weft::yield();
        cause += '!';
      });
      group.spawn([&] {
        cause = "failed";
        throw std::runtime_error("a task has failed");
      });
    } catch (const std::runtime_error& error) {
      require(cause == "failed!" && *error.what() == 'a');
    }
    const auto attempt = [](std::size_t index, Stop stop) {
      return weft::sleep(index == 2 ? 0h : 1h, stop) ? std::optional(index) : std::nullopt;
    };
    require(weft::firstOf(3, attempt) == 2);
  }
}

void useSockets() {
  onMany([] {
    const auto pair = std::make_unique<decltype(connectedPair())>(connectedPair());
    std::byte in[1], out[1] = {};
    handOver([&](int) { require(!!pair->first.write(out)); },
             [&](int) { require(!!pair->second.read(in)); });
    pollfd polled{pair->second.fd(), POLLIN, 0};
    require(!weft::waitReady({&polled, 1}, 1ms));
  });
}

// It leaves the stack full of redzones, unless the sanitizer knows which stack to clean.
void throwFromDepth(int depth) {
  char field[40];
  use(field);
  if (depth == 0) throw std::runtime_error("bad input");
  throwFromDepth(depth - 1);
}

void fillStack() {
  char buffer[8192];
  std::memset(buffer, 0, sizeof buffer);
  use(buffer);
}

thread_local int turnsOfThisCore = 0;

// Threads that nothing orders get each other's stacks and records.
void reuseThreads() {
  weft::ThreadLocal<std::string> local;
  const auto work = [&] {
    ++turnsOfThisCore;
    errno = 0;
    local->append(100, 'x');
    weft::setThreadName("worker");
    try {
      throwFromDepth(10);
    } catch (const std::runtime_error&) {
      weft::sleep(std::chrono::microseconds(std::rand() % 1500));
    }
    fillStack();
  };
  onMany([&] {
    for (int round = 0; round < 10; ++round) weft::async(work).get();
  });
  onMany(work, 150);
  onMany([] { std::jthread([] { weft::async([] {}).get(); }).join(); }, 0);
  try {
    weft::async([] { throwFromDepth(3); }).get();
    require(false);
  } catch (const std::runtime_error& error) {
    require(*error.what() == 'b');
  }
  onMany([] { require(weft::runComputation([] { return std::string(100, 'x'); }).size() == 100); });
  for (const weft::ThreadClass kind : {weft::kBackgroundClass, weft::kExclusiveClass}) {
    int data = 1;
    weft::join(weft::createThreadOrWait([&] { ++data; }, kind));
    require(data == 2);
  }
}

// Only the stack of a parked thread leads to this memory when the process ends.
void exitWithThreadsAlive() {
  weft::WaitGroup started(10);
  for (int index = 0; index < 10; ++index) {
    start([&] {
      std::vector<int> numbers(100);
      use(&numbers);
      started.done();
      weft::block();
    });
  }
  started.wait();
  weft::sleep(20ms);
  std::exit(0);
}

void onTwo(const Body& body) {
  const auto first = start(body);
  const auto second = start(body);
  weft::join(first);
  weft::join(second);
}

int shared = 0;

char* freedMemory() {
  char* const memory = new char[8];
  weft::join(start([memory] { delete[] memory; }));
  return memory;
}

const std::map<std::string, Body> kCases = {
    {"correct",
     [] {
       useLocks();
       useConditions();
       useCancellation();
       useSockets();
       reuseThreads();
       // Only the end of the runtime waits for this one.
       start([] { weft::sleep(1ms), ++shared; });
     }},
    {"exit", exitWithThreadsAlive},
    {"cache-in-thread-local",
     [] {
       onTwo([] {
         thread_local std::string cache;
         cache.append(100, 'x');
       });
     }},

    {"use-after-free", [] { *freedMemory() = 1; }},
    {"read-into-freed",
     [] {
       auto pair = connectedPair();
       const std::byte byte[1] = {};
       require(!!pair.first.write(byte));
       require(!!pair.second.read({reinterpret_cast<std::byte*>(freedMemory()), 1}));
     }},
    {"stack-overrun",
     [] {
       char buffer[8];
       weft::sleep(2ms);
       buffer[shared + 8] = 1;
       use(buffer);
     }},
    {"leak", [] { use(new char[4321]); }},
    {"race", [] { onTwo([] { ++shared; }); }},
    // The second thread starts when the first has ended, in the same record.
    {"race-in-turn",
     [] {
       for (int round = 0; round < 2; ++round) start([] { ++shared; }), weft::sleep(20ms);
     }},
    {"race-under-shared-lock", [] {
       weft::SharedMutex mutex;
       onTwo([&] {
         const std::shared_lock lock(mutex);
         ++shared;
       });
     }}};

}  // namespace

int main(int argc, char** argv) {
  require(argc == 2 && kCases.contains(argv[1]));
  // First on the shared core alone, where threads only ever take turns.
  for (const int cores : {0, 2}) {
    weft::Config config{.socket = "none"};
    config.policy = weft::makeFixedPolicy(cores);
    weft::run(config, kCases.at(argv[1]));
    shared = 0;
    if (argv[1] != std::string("correct")) break;
  }
}
