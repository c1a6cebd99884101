// The command line of a program with subcommands: `PROGRAM COMMAND [FLAGS] [-- ARGUMENTS]`.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace weft::support {

using Arguments = std::vector<std::string>;

// One subcommand, as part of a Program.
struct Command {
  std::string name;
  std::string summary;
  // Names of the gflags that apply. Any other flag is an error.
  std::vector<std::string> flags;
  // What --help says, by name, of the flags that mean something else here than in other commands.
  std::map<std::string, std::string> flagHelp = {};
  // The name that --help gives to the arguments after the flags. If it is empty, the command takes
  // no arguments; otherwise it needs at least one.
  std::string operands;
  // Whether those arguments are a program's command line, so that the flags end where it starts.
  // Otherwise the command takes exactly one argument, and flags may also follow it.
  bool runsProgram = true;
  // Returns the exit status. An exception becomes one line on standard error.
  std::function<int(const Arguments& operands)> run;
};

// A program and its subcommands. main() owns it, and passes it to dispatch() on the main thread.
struct Program {
  std::string name;
  std::string summary;
  // What the program calls a subcommand, in lower case.
  std::string noun;
  std::vector<Command> commands;
};

// A command throws this to fail with an exit status other than 1. dispatch() catches it.
struct Failure : std::runtime_error {
  Failure(int exitStatus, const std::string& message)
      : std::runtime_error(message), status(exitStatus) {}
  int status;
};

// A Failure for a mistake on the command line, with exit status 2.
struct UsageError : Failure {
  explicit UsageError(const std::string& message) : Failure(2, message) {}
};

// Sets the flags and runs the command that `argv` names, or prints help. Returns the exit status.
int dispatch(const Program& program, int argc, char** argv);

// Whether the command line set this flag.
bool isGiven(const char* flag);

// Throws UsageError unless the value of `flag` lies in [lowest, highest].
void requireRange(const char* flag, double value, double lowest, double highest);

}  // namespace weft::support
