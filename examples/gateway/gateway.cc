// A gateway that builds each reply from three memcached servers and a Redis, within a deadline.
// docs/tutorial.md explains it.

#include <hiredis/hiredis.h>
#include <weft/clients.h>
#include <weft/weft.h>

#include <iostream>

using namespace std::chrono_literals;
using Connection = weft::BufferedReader<weft::Descriptor>;
using Stop = const std::stop_token&;
template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// A server, and the connections to it that no request is using.
template <typename Link>
struct Backend {
  Link takeOr(auto connect) {
    if (const std::lock_guard lock(mutex); !idle.empty()) {
      Link link = std::move(idle.back());
      idle.pop_back();
      return link;
    }
    return connect(address);
  }
  void putBack(Link link) {
    const std::lock_guard lock(mutex);
    idle.push_back(std::move(link));
  }

  std::string address;
  weft::Mutex mutex;
  std::vector<Link> idle;
};

struct Gateway {
  // After a failure or a stop the reply may still come, so that connection is not put back.
  std::string get(std::size_t server, const std::string& key, weft::Deadline deadline, Stop stop) {
    auto link = caches[server].takeOr([&](const std::string& address) {
      return Connection(weft::dial(address, deadline, stop).orThrow("memcached"), 1 << 20);
    });
    link.stream().writeParts({"mg ", key, " v\r\n"}, deadline, stop).orThrow("memcached");
    const std::string status(link.readUntil("\r\n", deadline, stop).orThrow("memcached"));
    std::string value;
    if (status.starts_with("VA ")) {
      value = link.readExactly(std::stoul(status.substr(3)), deadline, stop).orThrow("memcached");
      link.readUntil("\r\n", deadline, stop).orThrow("memcached");
    } else if (status != "EN") {
      throw std::runtime_error("memcached: " + status);
    }
    caches[server].putBack(std::move(link));
    return value;
  }

  // These are hiredis's ordinary blocking calls. They hold up only this user thread.
  long long countView(const std::string& key, weft::Deadline deadline, Stop stop) {
    const weft::WaitLimit limit(deadline, stop);
    auto link = redis.takeOr([](const std::string& address) {
      const std::string host = address.substr(0, address.rfind(':'));
      const int port = std::stoi(address.substr(host.size() + 1));
      return Owned<redisContext>(redisConnect(host.c_str(), port), redisFree);
    });
    const Owned<void> owner(redisCommand(link.get(), "INCR views:%s", key.c_str()),
                            freeReplyObject);
    const auto* reply = static_cast<redisReply*>(owner.get());
    if (reply == nullptr || reply->type != REDIS_REPLY_INTEGER) {
      throw std::runtime_error("Redis: " + std::string(reply ? reply->str : link->errstr));
    }
    redis.putBack(std::move(link));
    return reply->integer;
  }

  std::string answer(const std::string& key) try {
    const weft::Deadline deadline = timeout;
    std::array<std::string, 3> parts;
    long long views = 0;
    weft::TaskGroup tasks;  // The first task to throw stops the others.
    tasks.spawn([&](Stop stop) { views = countView(key, deadline, stop); });
    for (int part = 0; part < 3; ++part) {
      tasks.spawn([&, part](Stop stop) {
        const std::string name = key + ':' + std::to_string(part);
        const auto ask = [&](std::size_t attempt, Stop hasLost) {
          return std::optional(get((part + attempt) % 3, name, deadline, hasLost));
        };
        parts[part] = *weft::firstOf(2, ask, hedgeDelay, deadline, stop);
      });
    }
    tasks.join();
    const std::string page = parts[0] + parts[1] + parts[2];
    return "VALUE " + key + ' ' + std::to_string(views) + ' ' + std::to_string(page.size()) +
           "\r\n" + page + "\r\nEND\r\n";
  } catch (const std::exception& error) {
    return "SERVER_ERROR " + std::string(error.what()) + "\r\n";
  }

  // Draining ends only the wait for the next request.
  void serve(Connection client, Stop draining) {
    while (const auto line = client.readUntil("\r\n", {}, draining)) {
      const std::string key(line.value.starts_with("get ") ? line.value.substr(4) : "");
      const bool isValid = !key.empty() && key.size() <= 200 &&
                           std::ranges::none_of(key, [](unsigned char c) { return c <= ' '; });
      if (!client.stream().writeParts({isValid ? answer(key) : "ERROR\r\n"}, 5s)) return;
    }
  }

  Backend<Owned<redisContext>> redis;
  std::array<Backend<Connection>, 3> caches;
  std::chrono::milliseconds timeout, hedgeDelay;
};

void listenUntilSignalled(Gateway& gateway, const char* address) {
  weft::SignalSet signals{SIGTERM, SIGINT};
  weft::TaskGroup tasks;  // Its destructor waits for the connections to drain.
  auto listener = weft::listen(address).orThrow(address);
  std::cout << listener.localAddress().value.port() << '\n' << std::flush;
  tasks.spawn([&](Stop stop) {
    if (signals.wait({}, stop)) tasks.requestStop();
  });
  while (!tasks.stopToken().stop_requested()) {
    if (auto client = listener.accept({}, tasks.stopToken())) {
      tasks.spawn([&, socket = std::move(client.value)](Stop draining) mutable {
        gateway.serve(Connection(std::move(socket), 1024), draining);
      });
    } else {
      weft::sleep(100ms, tasks.stopToken());  // Out of descriptors, until a client leaves.
    }
  }
}

int main(int argc, char** argv) try {
  const auto ms = [&](int at, long unset) {
    return 1ms * (at < argc ? std::strtol(argv[at], nullptr, 10) : unset);
  };
  if (argc < 6 || argc > 8 || ms(6, 1) <= 0ms || ms(7, 1) <= 0ms) {
    throw std::invalid_argument("give LISTEN REDIS CACHE CACHE CACHE [DEADLINE_MS [HEDGE_MS]]");
  }
  for (const char* address : std::span(argv + 1, 5)) weft::resolve(address).orThrow(address);
  Gateway gateway{{argv[2]}, {{{argv[3]}, {argv[4]}, {argv[5]}}}, ms(6, 100), ms(7, 5)};
  std::signal(SIGPIPE, SIG_IGN);  // hiredis would raise it when Redis goes away.
  weft::run([&] { listenUntilSignalled(gateway, argv[1]); });
} catch (const std::exception& error) {
  std::cerr << "gateway: " << error.what() << '\n';
  return 1;
}
