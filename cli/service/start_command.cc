#include "service/start_command.h"

#include <algorithm>

#include "service/words.h"

namespace weft::cli {
namespace {

// Where a word's content starts. Prefixes stand inside its quotes.
std::size_t afterQuote(const std::string& word) {
  return word.starts_with('"') || word.starts_with('\'') ? 1 : 0;
}

std::string withStart(std::string word, const std::string& start) {
  return word.insert(afterQuote(word), start);
}

}  // namespace

StartCommand::StartCommand(const std::string& written) {
  std::string_view rest = written;
  programWord_ = takeWord(rest);
  const std::size_t start = afterQuote(programWord_);
  const std::size_t end =
      std::min(programWord_.find_first_not_of("@-:+!", start), programWord_.size());
  prefixes_ = programWord_.substr(start, end - start);
  programWord_.erase(start, end - start);
  program_ = unquote(programWord_);
  if (std::erase(prefixes_, '@') > 0) argv0_ = takeWord(rest);
  arguments_ = rest;
}

// The prefix "!!" has no effect on a kernel with ambient capabilities.
bool StartCommand::ignoresUser() const {
  return has('+') || std::ranges::count(prefixes_, '!') == 1;
}

bool StartCommand::isWeftRun() const {
  std::string_view arguments = arguments_;
  return ("/" + program_).ends_with("/weft") && takeWord(arguments) == "run";
}

std::string StartCommand::whyNotWrappable() const {
  if (program_.starts_with('|')) return "it runs through the user's shell";
  const std::string argv0 = unquote(argv0_);
  if (!argv0_.empty() && argv0.empty()) return "its argv[0] is empty";
  if (has(':')) return {};
  if (program_.find('$') != std::string::npos) return "its program's path contains a $";
  const bool splits =
      argv0.starts_with('$') && !argv0.starts_with("${") && !argv0.starts_with("$$");
  return splits ? "its argv[0] is a variable that is split into words" : "";
}

void StartCommand::resolveTo(const std::string& path) {
  if (argv0_.empty()) argv0_ = programWord_;
  program_ = path;
  programWord_ = quoteWithoutSpecifiers(path);
}

std::string StartCommand::wrapped(const std::string& weft,
                                  const std::vector<std::string>& flags) const {
  std::string line = withStart(quoteWithoutSpecifiers(weft), prefixes_) + " run";
  for (const std::string& flag : flags) {
    line += " " + quoteWithoutSpecifiers(has(':') ? flag : doubled(flag, '$'));
  }
  if (!argv0_.empty()) line += " " + withStart(argv0_, "--argv0=");
  line += " -- " + programWord_;
  return arguments_.empty() ? line : line + " " + arguments_;
}

}  // namespace weft::cli
