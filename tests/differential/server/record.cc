#include "record.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

namespace weft::differential {
namespace {

using namespace std::chrono_literals;

// It is never freed, so that handlers which run as a thread or the process ends can still take
// notes.
std::string& notes() {
  thread_local auto* const text = new std::string;
  return *text;
}

std::string nameOfError(int error) {
  const char* name = ::strerrorname_np(error);
  return name != nullptr ? name : std::to_string(error);
}

[[noreturn]] void giveUp(const std::string& why, const std::string& what) {
  noteText(why, what);
  printNotes();
  ::_exit(99);
}

}  // namespace

void noteText(const std::string& what, const std::string& text) {
  const int error = errno;
  notes() += "  " + what + ": " + text + "\n";
  errno = error;
}

void noteFact(const std::string& what, bool fact) { noteText(what, fact ? "yes" : "no"); }

void noteResult(const std::string& what, long result) {
  noteText(what, result == -1 ? nameOfError(errno) : std::to_string(result));
}

void noteError(const std::string& what, int error) {
  noteText(what, error != 0 ? nameOfError(error) : "0");
}

std::string takeNotes() { return std::exchange(notes(), {}); }

void addNotes(const std::string& more) { notes() += more; }

void printNotes() {
  const std::string text = takeNotes();
  if (::write(STDOUT_FILENO, text.data(), text.size()) != std::ssize(text)) ::_exit(98);
}

std::string textOf(const sigset_t& signals) {
  std::string text = "{";
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (::sigismember(&signals, number) == 1) text += " " + std::to_string(number);
  }
  return text + " }";
}

void await(const char* what, const std::function<bool()>& condition) {
  // This ends a hang; it times nothing.
  const auto deadline = std::chrono::steady_clock::now() + 15s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) giveUp("STUCK while waiting for", what);
    std::this_thread::sleep_for(30us);
  }
}

void require(bool succeeded, const char* what) {
  if (!succeeded) giveUp("FAILED with " + nameOfError(errno), what);
}

}  // namespace weft::differential
