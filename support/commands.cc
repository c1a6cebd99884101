#include "support/commands.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <iterator>

#include "support/error.h"
#include "support/text.h"

namespace weft::support {
namespace {

bool isHelp(const std::string& word) { return word == "--help" || word == "-h"; }

gflags::CommandLineFlagInfo describe(const std::string& flag) {
  return gflags::GetCommandLineFlagInfoOrDie(flag.c_str());
}

std::string synopsis(const gflags::CommandLineFlagInfo& flag) {
  if (flag.type == "bool") return "--" + flag.name;
  if (flag.type != "string") return "--" + flag.name + "=N";
  std::string value = flag.name == "socket" ? "PATH" : flag.name;
  for (char& letter : value) letter = static_cast<char>(std::toupper(letter));
  return "--" + flag.name + "=" + value;
}

std::string usageOf(const Program& program, const Command& command) {
  const std::string start = program.name + " " + command.name;
  if (command.operands.empty()) return start + " [flags]";
  return command.runsProgram ? start + " [flags] -- " + command.operands
                             : start + " " + command.operands + " [flags]";
}

void printHelp(const Program& program) {
  std::printf("%s\n\nUsage: %s <%s> [flags]\n\n", program.summary.c_str(), program.name.c_str(),
              program.noun.c_str());
  for (const auto& command : program.commands) {
    std::printf("  %-12s%s\n", command.name.c_str(), command.summary.c_str());
  }
  std::printf("\n`%s <%s> --help` lists the flags.\n", program.name.c_str(), program.noun.c_str());
}

void printHelp(const Program& program, const Command& command) {
  std::printf("%s\n\nUsage: %s\n\n", command.summary.c_str(), usageOf(program, command).c_str());
  for (const auto& name : command.flags) {
    const auto flag = describe(name);
    const auto own = command.flagHelp.find(name);
    const std::string& help = own != command.flagHelp.end() ? own->second : flag.description;
    std::printf("  %-17s  %s\n", synopsis(flag).c_str(), help.c_str());
  }
}

const Command& findCommand(const Program& program, const std::string& name) {
  std::string names;
  for (const auto& command : program.commands) {
    if (command.name == name) return command;
    names.append(names.empty() ? "" : ", ").append(command.name);
  }
  const auto cause = name.empty() ? "no " + program.noun + " given"
                                  : "unknown " + program.noun + " '" + printable(name) + "'";
  throw UsageError(cause + "; choose one of " + names);
}

// Sets the flag at `word` and returns the word after it. gflags' own parser would accept the flags
// of every command, and would take those of the program that is to be run for its own.
Arguments::const_iterator setFlag(const Command& command, Arguments::const_iterator word,
                                  Arguments::const_iterator end) {
  const auto equals = word->find('=');
  const auto spelling = word->substr(0, equals);
  auto name = spelling.starts_with("--") ? spelling.substr(2) : "";
  std::replace(name.begin(), name.end(), '-', '_');
  if (std::find(command.flags.begin(), command.flags.end(), name) == command.flags.end()) {
    throw UsageError("unknown flag " + printable(spelling) + " for " + command.name +
                     "; --help lists the flags");
  }
  const auto flag = describe(name);
  std::string value;
  if (equals != std::string::npos) {
    value = word->substr(equals + 1);
  } else if (flag.type == "bool") {
    value = "true";
  } else if (std::next(word) != end && !std::next(word)->starts_with("--")) {
    value = *++word;
  }
  if (value.empty()) throw UsageError(spelling + " needs a value; write " + synopsis(flag));
  if (gflags::SetCommandLineOption(name.c_str(), value.c_str()).empty()) {
    throw UsageError("bad value '" + printable(value) + "' for " + spelling + "; write " +
                     synopsis(flag));
  }
  return std::next(word);
}

int run(const Program& program, const Arguments& words) {
  const std::string first = words.empty() ? "" : words[0];
  if (first == "--version") {
    std::printf("%s %s\n", program.name.c_str(), WEFT_VERSION);
    return 0;
  }
  if (first == "help" && words.size() > 1) {
    printHelp(program, findCommand(program, words[1]));
    return 0;
  }
  if (first == "help" || isHelp(first)) {
    printHelp(program);
    return 0;
  }

  const auto& command = findCommand(program, first);
  auto word = words.begin() + 1;
  Arguments operands;
  while (word != words.end() && *word != "--") {
    if (!word->starts_with('-')) {
      if (command.runsProgram) break;
      operands.push_back(*word++);
      continue;
    }
    if (isHelp(*word)) {
      printHelp(program, command);
      return 0;
    }
    word = setFlag(command, word, words.end());
  }
  if (word != words.end() && *word == "--") ++word;

  operands.insert(operands.end(), word, words.end());
  if (command.operands.empty() && !operands.empty()) {
    throw UsageError("unexpected argument '" + printable(operands[0]) + "'; " + command.name +
                     " takes only flags");
  }
  if (!command.operands.empty() && operands.empty()) {
    throw UsageError((command.runsProgram ? "no command to run" : "no " + command.operands) +
                     "; write " + usageOf(program, command));
  }
  if (!command.runsProgram && operands.size() > 1) {
    throw UsageError("unexpected argument '" + printable(operands[1]) + "'; write " +
                     usageOf(program, command));
  }
  return command.run(operands);
}

}  // namespace

int dispatch(const Program& program, int argc, char** argv) {
  try {
    const int status = run(program, Arguments(argv + std::min(argc, 1), argv + argc));
    if (std::fflush(stdout) != 0) throwErrno("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s: %s\n", program.name.c_str(), error.what());
    const auto* failure = dynamic_cast<const Failure*>(&error);
    return failure != nullptr ? failure->status : 1;
  }
}

bool isGiven(const char* flag) { return !describe(flag).is_default; }

void requireRange(const char* flag, double value, double lowest, double highest) {
  if (value >= lowest && value <= highest) return;
  char text[160];
  std::snprintf(text, sizeof text, "--%s=%.10g is out of range; give %.10g to %.10g", flag, value,
                lowest, highest);
  throw UsageError(text);
}

}  // namespace weft::support
