#include "director.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>

namespace weft::differential {
namespace {

using namespace std::chrono_literals;
using Workers = std::vector<Worker*>;

// Gives every worker a turn, and returns whether each of those was on a core.
bool areOnCores(const Workers& workers) {
  const auto isOnCore = [](Worker* worker) {
    worker->run([] {});
    return worker->wasOnCore();
  };
  return std::ranges::count_if(workers, isOnCore) == std::ssize(workers);
}

// Keeps a hosted run on cores. The director owns it, and alone calls it.
//
// A scene can make the host library suspend hosting, for longer each time, or end it. A new program
// image is hosted afresh. When that is resorted to depends on timing, but the record does not.
class HostingGuard {
 public:
  HostingGuard(const Script& script, const Workers& workers) : script_(script), workers_(workers) {}

  // Returns once every worker is on a core, or else goes on in a new image after `played` scenes.
  void beforeScene(long played) {
    if (played == script_.skipped) {
      await("every worker to be on a core", [&] { return areOnCores(workers_); });
      if (played == 0) std::fputs("every worker has been on a core\n", stderr);
      return;
    }
    const auto start = std::chrono::steady_clock::now();
    await("a new image", [&] {
      if (areOnCores(workers_)) return true;
      if (std::chrono::steady_clock::now() - start > patience_) executeAgain(played);
      return false;
    });
    if (std::chrono::steady_clock::now() - start > kShortPatience) patience_ = kShortPatience;
  }

 private:
  static constexpr std::chrono::milliseconds kShortPatience = 10ms;

  void executeAgain(long played) const {
    std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe")};
    for (const std::string& word : script_.words) {
      if (!word.starts_with("--skip=")) words.push_back(word);
    }
    words.push_back("--skip=" + std::to_string(played));
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    require(::execv(arguments[0], arguments.data()) == 0, "executing the server again");
  }

  const Script& script_;
  const Workers& workers_;
  // The first suspension is waited out, so that the return from one is tested too.
  std::chrono::milliseconds patience_ = 80ms;
};

bool needsRound(const Script& script, long played) {
  return played < std::max(script.skipped, script.rounds * std::ssize(script.scenes)) ||
         (!script.until.empty() && !std::filesystem::exists(script.until));
}

}  // namespace

void direct(Script script, Worker& main) {
  Worker a("a");
  Worker b("b");
  Worker c("c");
  const Workers workers{&main, &a, &b, &c};
  main.run([] {});
  HostingGuard guard(script, workers);

  std::mt19937 random(script.seed);
  Workers cast = workers;
  for (long played = 0; needsRound(script, played);) {
    std::ranges::shuffle(script.scenes, random);
    for (const Scene& scene : script.scenes) {
      std::ranges::shuffle(cast, random);
      Stage stage{*cast[0], *cast[1], workers, std::mt19937(random()), script.expectsHolding};
      if (played >= script.skipped) {
        if (script.isHosted) guard.beforeScene(played);
        addNotes(scene.name + " (" + cast[0]->name() + ", " + cast[1]->name() + ")\n");
        printNotes();
        scene.play(stage);
        printNotes();
      }
      ++played;
    }
  }
  main.stop();
}

}  // namespace weft::differential
