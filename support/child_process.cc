#include "support/child_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <thread>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::support {
namespace {

std::vector<std::string> mergeEnvironment(std::vector<std::string> entries) {
  const auto given = std::ssize(entries);
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view entry = *inherited;
    const auto name = entry.substr(0, entry.find('=') + 1);
    const auto replaces = [&](const std::string& other) { return other.starts_with(name); };
    if (std::none_of(entries.begin(), entries.begin() + given, replaces)) {
      entries.emplace_back(entry);
    }
  }
  return entries;
}

std::vector<char*> pointersTo(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// A file in memory, unlike a pipe, never blocks a child whose owner is not reading.
FileDescriptor makeCaptureFile() {
  FileDescriptor file(::memfd_create("output", MFD_CLOEXEC));
  if (!file || ::fcntl(file.get(), F_SETFL, O_APPEND) != 0) throwErrno("cannot capture output");
  return file;
}

std::string readCaptureFile(const FileDescriptor& file) {
  return readFile("/proc/self/fd/" + std::to_string(file.get())).value_or("");
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command)
    : ChildProcess(command, Options{}) {}

ChildProcess::ChildProcess(const std::vector<std::string>& command, const Options& options) {
  WEFT_CHECK(!command.empty(), "a child process needs a command");
  const auto environment = mergeEnvironment(options.environment);
  const auto argv = pointersTo(command);
  const auto envp = pointersTo(environment);
  if (options.capture) {
    output_ = makeCaptureFile();
    errors_ = makeCaptureFile();
  }

  // The child reports a failed exec through this pipe; a successful one closes it.
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) throwErrno("cannot create a pipe");
  const FileDescriptor reader(ends[0]);
  FileDescriptor writer(ends[1]);

  pid_ = ::fork();
  if (pid_ < 0) throwErrno("cannot start " + printable(command[0]));
  if (pid_ == 0) {
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (options.capture) {
      ::dup2(output_.get(), STDOUT_FILENO);
      ::dup2(errors_.get(), STDERR_FILENO);
    }
    if (options.beforeExec) options.beforeExec();
    ::execvpe(argv[0], argv.data(), envp.data());
    const int cause = errno;
    [[maybe_unused]] const auto written = ::write(writer.get(), &cause, sizeof cause);
    ::_exit(127);
  }

  writer.reset();
  int cause = 0;
  if (TEMP_FAILURE_RETRY(::read(reader.get(), &cause, sizeof cause)) > 0) {
    stop();
    errno = cause;
    throwErrno("cannot run " + printable(command[0]));
  }
}

void ChildProcess::signal(int number) {
  if (!status_) ::kill(pid_, number);
}

std::optional<int> ChildProcess::wait(std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!status_) {
    // Look without reaping: the zombie keeps its id, and so its group's, from being reused.
    siginfo_t info{};
    const int result = ::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT);
    WEFT_CHECK(result == 0, "a child process was reaped behind its owner's back");
    if (info.si_pid != 0) {
      ::kill(-pid_, SIGKILL);
      ::waitpid(pid_, nullptr, 0);
      status_ = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    } else if (std::chrono::steady_clock::now() >= deadline) {
      break;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return status_;
}

int ChildProcess::stop(int number, std::chrono::milliseconds grace) {
  signal(number);
  while (!wait(grace)) signal(SIGKILL);
  return *status_;
}

std::string ChildProcess::output() const { return readCaptureFile(output_); }
std::string ChildProcess::errors() const { return readCaptureFile(errors_); }

}  // namespace weft::support
