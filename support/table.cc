#include "support/table.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "support/error.h"

namespace weft::support {
namespace {

// Counts characters, not the bytes of their UTF-8 form.
std::size_t widthOf(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

void pad(std::vector<std::string>& texts, bool onTheLeft) {
  std::size_t width = 0;
  for (const auto& text : texts) width = std::max(width, widthOf(text));
  for (auto& text : texts) text.insert(onTheLeft ? 0 : text.size(), width - widthOf(text), ' ');
}

void appendColumn(const Table& table, std::size_t column, std::vector<std::string>& lines) {
  const int decimals = table.columns[column].decimals;
  std::vector<std::string> texts = {table.columns[column].heading};
  std::vector<std::string> spreads(lines.size());
  bool numeric = false;
  for (const auto& row : table.rows) {
    WEFT_CHECK(row.size() == table.columns.size(), "a row needs one cell per column");
    const Cell& cell = row[column];
    numeric |= !std::holds_alternative<std::string>(cell);
    if (const auto* figure = std::get_if<Figure>(&cell)) {
      const auto spread = formatSpread(*figure, decimals);
      if (!spread.empty()) spreads[texts.size()] = " (" + spread + ")";
    }
    texts.push_back(formatCell(cell, decimals));
  }
  pad(texts, numeric);
  pad(spreads, false);
  for (std::size_t line = 0; line < lines.size(); ++line) {
    lines[line].append(column == 0 ? "" : "  ").append(texts[line]).append(spreads[line]);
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

std::string formatCell(const Cell& cell, int decimals) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  const auto* figure = std::get_if<Figure>(&cell);
  return formatNumber(figure != nullptr ? figure->median : std::get<double>(cell), decimals);
}

std::string formatSpread(const Figure& figure, int decimals) {
  if (figure.samples < 2) return "";
  return formatNumber(figure.low, decimals) + "–" + formatNumber(figure.high, decimals);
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

}  // namespace weft::support
