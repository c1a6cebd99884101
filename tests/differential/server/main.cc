// A server that plays scenes in a seeded random order, and prints what it observes.
//
// Its standard output is the record. On standard error it says what may differ from run to run.
// tests/differential/README.md lists its flags.
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "director.h"
#include "exec_family.h"
#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

// With a whole name this is that scene, and otherwise all that begin so. Endings and the scenes
// about held writes are played only if they are asked for.
Scenes scenesNamed(const std::string& start) {
  Scenes scenes;
  for (const auto add :
       {addTimeouts, addBlockingIo, addSynchronization, addPrograms, addCredentials,
        addSignalDelivery, addSignalMasks, addOwnSignals, addThreadLives, addThreadState}) {
    add(scenes);
  }
  if (start.starts_with("end/")) addEndings(scenes);
  if (start.starts_with("held/")) {
    for (const auto add : {addHeldOrder, addHeldThreads, addHeldFailures}) add(scenes);
  }
  if (start.starts_with("held-end/")) addHeldEndings(scenes);
  if (const auto whole = std::ranges::find(scenes, start, &Scene::name); whole != scenes.end())
    return {*whole};
  std::erase_if(scenes, [&](const Scene& scene) { return !scene.name.starts_with(start); });
  return scenes;
}

// Exits if a flag is unknown.
Script scriptIn(const std::vector<std::string>& words) {
  Script script{.words = words, .scenes = scenesNamed("")};
  for (const std::string& word : words) {
    const std::string flag = word.substr(0, word.find('='));
    const std::string value = word.substr(std::min(word.size(), flag.size() + 1));
    if (flag == "--seed") {
      script.seed = std::stoul(value);
    } else if (flag == "--rounds") {
      script.rounds = std::stol(value);
    } else if (flag == "--until") {
      script.until = value;
    } else if (flag == "--skip") {
      script.skipped = std::stol(value);
    } else if (flag == "--scenes") {
      script.scenes = scenesNamed(value);
    } else if (flag == "--hosted") {
      script.isHosted = true;
    } else if (flag == "--holding") {
      script.expectsHolding = true;
    } else if (flag != "--list") {
      std::fprintf(stderr, "unknown flag '%s'; see tests/differential/README.md\n", word.c_str());
      std::exit(2);
    }
  }
  return script;
}

int run(const std::vector<std::string>& words) {
  if (words == std::vector<std::string>{kDescribeFlag}) {
    describeProcess();
    return 0;
  }
  const Script script = scriptIn(words);
  if (script.scenes.empty()) {
    std::fputs("no scene has such a name; see --list\n", stderr);
    return 2;
  }
  if (std::ranges::count(words, "--list") > 0) {
    for (const Scene& scene : script.scenes) std::puts(scene.name.c_str());
    return 0;
  }
  const rlimit noCoreFiles{};
  ::setrlimit(RLIMIT_CORE, &noCoreFiles);
  // The director inherits this mask, so that every signal goes to a worker.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  // These two are not on the stack, since one ending unwinds that.
  static Worker& main = *new Worker("main", Worker::OnThisThread{});
  static std::thread& director = *new std::thread(direct, script, std::ref(main));
  main.serve();
  if (!main.isLeaving()) director.join();
  return 0;
}

}  // namespace
}  // namespace weft::differential

int main(int argc, char** argv) {
  // The library for containers hosts only a process that has listened.
  const int listener = ::socket(AF_UNIX, SOCK_STREAM, 0);
  const sockaddr anyName{.sa_family = AF_UNIX};
  if (::bind(listener, &anyName, sizeof anyName.sa_family) == 0) ::listen(listener, 1);
  ::close(listener);
  return weft::differential::run({argv + 1, argv + argc});
}
