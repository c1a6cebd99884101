#include "output/results.h"

namespace weft::bench {
namespace {

// Text that cannot end a cell or a row.
std::string escape(const std::string& text) {
  std::string escaped;
  for (const char character : text) {
    if (character == '|') escaped += '\\';
    escaped += character == '\n' ? ' ' : character;
  }
  return escaped;
}

std::string cellOf(const Cell& cell, int decimals) {
  const auto* figure = std::get_if<Figure>(&cell);
  const auto spread = figure != nullptr ? formatSpread(*figure, decimals) : "";
  return escape(formatCell(cell, decimals)) + (spread.empty() ? "" : " (" + spread + ")");
}

std::string tableOf(const Table& table) {
  std::string text = escape(table.title) + "\n\n|";
  std::string rule = "|";
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    text.append(" ").append(escape(table.columns[column].heading)).append(" |");
    const bool isText =
        table.rows.empty() || std::holds_alternative<std::string>(table.rows.front()[column]);
    rule += isText ? "---|" : "--:|";
  }
  text.append("\n").append(rule).append("\n");
  for (const auto& row : table.rows) {
    text += '|';
    for (std::size_t column = 0; column < row.size(); ++column) {
      text.append(" ").append(cellOf(row[column], table.columns[column].decimals)).append(" |");
    }
    text += '\n';
  }
  return text + "\n";
}

}  // namespace

std::string formatAsMarkdown(const Results& results) {
  std::string text;
  for (const Result& result : results.experiments) {
    const Report& report = result.report;
    text.append("## ").append(result.experiment).append("\n\n`").append(result.command);
    text.append("`: ").append(escape(result.outcome())).append("\n\n");
    for (const Table& table : report.tables) text += tableOf(table);
    if (!report.targets.empty()) text += tableOf(targetTable(report.targets));
    for (const auto& note : report.notes) text.append(escape(note)).append("\n\n");
  }
  return text;
}

}  // namespace weft::bench
