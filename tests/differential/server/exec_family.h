// Every way to execute a program, and the program that says what it has inherited.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace weft::differential {

// With this argument, the server only calls describeProcess().
inline constexpr const char* kDescribeFlag = "--describe";

// Prints what the calling process has inherited from the thread that started it.
void describeProcess();

// The command line and the environment that make this program describe itself. It is made before a
// fork, since the child of vfork() may not allocate.
struct Description {
  Description();
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  std::string path;
  std::string flag = kDescribeFlag;
  std::string mark = "DIFFERENTIAL_MARK=given";
  std::array<char*, 3> arguments{};
  // The process's own environment, and the mark.
  std::vector<char*> environment;
};

// One member of the exec family. The function returns only if it fails.
struct Exec {
  const char* name;
  int (*call)(const Description&);
};

const std::vector<Exec>& execFamily();

}  // namespace weft::differential
