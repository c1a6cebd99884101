#include "bench/table.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "support/error.h"

namespace weft::bench {
namespace {

// Counts characters, not the bytes of their UTF-8 form.
std::size_t widthOf(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

void appendColumn(const Table& table, std::size_t column, std::vector<std::string>& lines) {
  std::vector<std::string> texts = {table.columns[column].heading};
  bool numeric = false;
  for (const auto& row : table.rows) {
    WEFT_CHECK(row.size() == table.columns.size(), "a row needs one cell per column");
    const auto* number = std::get_if<double>(&row[column]);
    numeric |= number != nullptr;
    texts.push_back(number != nullptr ? formatNumber(*number, table.columns[column].decimals)
                                      : std::get<std::string>(row[column]));
  }
  std::size_t width = 0;
  for (const auto& text : texts) width = std::max(width, widthOf(text));
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const std::string padding(width - widthOf(texts[line]), ' ');
    lines[line].append(column == 0 ? "" : "  ");
    lines[line].append(numeric ? padding + texts[line] : texts[line] + padding);
  }
}

}  // namespace

std::string formatNumber(double value, int decimals) {
  if (!std::isfinite(value)) return "-";
  char digits[400];
  std::snprintf(digits, sizeof digits, "%.*f", decimals, std::abs(value));
  std::string text = digits;
  for (auto end = std::min(text.find('.'), text.size()); end > 3; end -= 3) {
    text.insert(end - 3, 1, ',');
  }
  if (value < 0) text.insert(0, 1, '-');
  return text;
}

std::string formatTable(const Table& table) {
  std::vector<std::string> lines(table.rows.size() + 1);
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    appendColumn(table, column, lines);
  }
  std::string text = table.title.empty() ? "" : table.title + "\n";
  for (const auto& line : lines) text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  return text;
}

}  // namespace weft::bench
