// The batch job that compiles.

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <utility>

#include "jobs/batch_work.h"

namespace weft::testbed {
namespace {

// A file takes seconds to compile, and a round is far shorter, so progress is counted in the
// assembly that the compiler writes as it finishes each function.
constexpr int kFunctions = 150;
constexpr long kBytesPerProduct = 1024;

// C that needs no header. It is short and grows only when its loops are unrolled, so the compiler
// spends little time on it before it begins to write.
std::string generateSource() {
  std::string source;
  for (int number = 1; number <= kFunctions; ++number) {
    const std::string n = std::to_string(number);
    source.append("unsigned mix").append(n).append("(unsigned* data, unsigned sum) {\n");
    source.append("#pragma GCC unroll 3\n  for (int i = 0; i < 3; ++i) {\n");
    source.append("    if (data[i] % 7 > 2) data[sum % 64] += sum / 3;\n");
    source.append("    sum = sum * 31 + data[i] + ").append(n).append(";\n");
    source.append("  }\n  return sum;\n}\n");
  }
  return source;
}

pid_t startCompiler(const support::FileDescriptor& source, const support::FileDescriptor& output) {
  const std::string path = "/proc/self/fd/" + std::to_string(source.get());
  // With comments in it, each function's assembly overflows the compiler's buffer, and so comes out
  // at once.
  const std::array<const char*, 10> command = {"cc", "-O2", "-fverbose-asm", "-S",   "-o", "-",
                                               "-x", "c",   path.c_str(),    nullptr};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t compiler = 0;
  errno = ::posix_spawnp(&compiler, command[0], &actions, nullptr,
                         const_cast<char* const*>(command.data()), environ);
  if (errno != 0) failJob("cannot run cc");
  ::posix_spawn_file_actions_destroy(&actions);
  return compiler;
}

}  // namespace

void compileFiles(BatchPage& page) {
  // A file in memory leaves nothing behind when the job is killed.
  const std::string source = generateSource();
  const support::FileDescriptor file(::memfd_create("source", 0));
  if (::write(file.get(), source.data(), source.size()) != std::ssize(source)) {
    failJob("cannot write the source to compile");
  }
  bool started = false;
  for (long uncounted = 0;;) {
    int ends[2];
    if (::pipe2(ends, O_CLOEXEC) != 0) failJob("cannot make a pipe");
    const support::FileDescriptor assembly(ends[0]);
    const pid_t compiler = startCompiler(file, support::FileDescriptor(ends[1]));
    std::array<char, 16 << 10> buffer;
    for (long bytes = 0; (bytes = ::read(assembly.get(), buffer.data(), buffer.size())) > 0;) {
      if (!std::exchange(started, true)) ++page.workersStarted;
      for (uncounted += bytes; uncounted >= kBytesPerProduct; uncounted -= kBytesPerProduct) {
        countProduct(page);
      }
      // The compiler writes in small pieces, and being woken for each would be work of its own.
      ::usleep(1000);
    }
    awaitSuccess(compiler, "cc");
  }
}

}  // namespace weft::testbed
