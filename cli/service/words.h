// The quoting of words in unit files, as systemd.syntax(7) describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::cli {

// Removes the first word and the white space after it from `text`, and returns the word as it is
// written, with its quotes and escapes.
std::string_view takeWord(std::string_view& text);

// What a written word stands for. Specifiers and variables stay as they are.
std::string unquote(std::string_view word);
std::vector<std::string> unquoteAll(std::string_view text);

// `text` written as one word. It gets quotes only if it needs them.
std::string quote(std::string_view text);
// The same for a setting in which systemd expands specifiers such as %i.
std::string quoteWithoutSpecifiers(std::string_view text);

// `text` with each `special` character written twice.
std::string doubled(std::string_view text, char special);

}  // namespace weft::cli
