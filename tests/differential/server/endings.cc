// Scenes that end the process, or change it for good.
#include <grp.h>
#include <sys/mman.h>

#include <cstdlib>

#include "broken_pipes.h"
#include "credentials.h"
#include "exec_family.h"
#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

void awaitEnd() {
  await("the end of the process", [] { return false; });
}

// The record shows it if the worker gets past the call.
void endInTurn(Stage& stage, const Worker::Turn& end) {
  stage.first.run([&] {
    end();
    noteFact("went on", true);
    printNotes();
  });
}

void executeInWorker(Stage& stage, const Exec& exec) {
  const Description description;
  stage.first.run([] { changeMask(SIG_BLOCK, SIGUSR2); });
  ::pthread_kill(stage.first.thread(), SIGUSR2);
  endInTurn(stage, [&] { noteResult(exec.name, exec.call(description)); });
}

void exitWithHandler(Stage& stage) {
  std::atexit([] {
    noteText("the handler ran on", Worker::current()->name());
    printNotes();
  });
  endInTurn(stage, [] { std::exit(6); });
}

// Every worker is busy, so none of them can be waiting for the signal.
void killBusyProcess(Stage& stage, int number) {
  const std::atomic<bool> never = false;
  for (Worker* worker : stage.all) worker->start([&] { spinUntil(never); });
  ::kill(::getpid(), number);
  awaitEnd();
}

void dropRoot(Stage& stage) {
  stage.first.run([] {
    noteResult("setgroups", ::setgroups(0, nullptr));
    noteResult("setgid", ::setgid(kNobody));
    noteResult("setuid", ::setuid(kNobody));
  });
  stage.onEveryWorker([] {
    noteCredentials();
    noteResult("back to root", ::setuid(0));
  });
  noteCredentialsOfAllThreads();
}

// The process lives on without its main thread.
void exitMainThread(Stage& stage) {
  Worker& main = *stage.all.front();
  main.start([] { ::pthread_exit(nullptr); });
  main.join();
  stage.all.back()->run([] { noteResult("the others go on", ::usleep(1)); });
  printNotes();
  ::_exit(8);
}

}  // namespace

void addEndings(Scenes& scenes) {
  const auto add = [&](const std::string& name, const Worker::Turn& end) {
    scenes.push_back({"end/" + name, [=](Stage& stage) { endInTurn(stage, end); }});
  };
  add("_exit", [] { ::_exit(5); });
  add("abort", std::abort);
  add("raise", [] { ::raise(SIGTERM); });
  add("SIGSEGV", [] {
    *static_cast<volatile char*>(
        ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
  });
  for (const BrokenWrite& write : kBrokenWrites) add(std::string("SIGPIPE/") + write.name, write);
  for (const Exec& exec : execFamily()) {
    scenes.push_back(
        {std::string("end/") + exec.name, [&](Stage& stage) { executeInWorker(stage, exec); }});
  }
  scenes.insert(scenes.end(),
                {{"end/exit", exitWithHandler},
                 {"end/SIGTERM", [](Stage& stage) { killBusyProcess(stage, SIGTERM); }},
                 {"end/SIGABRT", [](Stage& stage) { killBusyProcess(stage, SIGABRT); }},
                 {"end/pthread_kill",
                  [](Stage& stage) {
                    ::pthread_kill(stage.first.thread(), SIGUSR1);
                    awaitEnd();
                  }},
                 {"end/alarm",
                  [](Stage& stage) {
                    stage.first.run([] { ::alarm(1); });
                    awaitEnd();
                  }},
                 {"end/setuid", dropRoot},
                 {"end/main thread", exitMainThread}});
}

}  // namespace weft::differential
