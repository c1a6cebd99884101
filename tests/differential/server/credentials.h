// The credentials of threads, as the kernel shows them.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <set>
#include <sstream>

#include "record.h"
#include "support/files.h"

namespace weft::differential {

inline constexpr uid_t kNobody = 65534;

// It is empty if the thread has ended.
inline std::string credentialsIn(const std::string& threadFolder) {
  std::istringstream lines(support::readFile(threadFolder + "/status").value_or(""));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    for (const char* field : {"Uid:", "Gid:", "Groups:", "CapEff:", "CapBnd:", "NoNewPrivs:"}) {
      if (line.starts_with(field)) text += line + " ";
    }
  }
  return text;
}

// Notes those with which the caller's system calls are made.
inline void noteCredentials() { noteText("credentials", credentialsIn("/proc/thread-self")); }

// No thread of the process may keep rights that the server has given up, whoever started it.
inline void noteCredentialsOfAllThreads() {
  // The C library passes over a thread that is just ending, so such a thread is given time to end.
  await("the same credentials in all threads", [] {
    std::set<std::string> kinds;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
      kinds.insert(credentialsIn(thread.path()));
    }
    kinds.erase("");
    return kinds.size() == 1;
  });
  noteCredentials();
}

}  // namespace weft::differential
