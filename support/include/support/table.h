#pragma once

#include <string>
#include <variant>
#include <vector>

#include "support/statistics.h"

namespace weft::support {

// How a Table names and formats one of its columns.
struct Column {
  // The field's name in JSON: snake_case, ending in its unit.
  std::string key;
  std::string heading;
  // Digits after the point in text. JSON is not rounded.
  int decimals = 0;
};

// Whatever was measured more than once is a Figure.
using Cell = std::variant<std::string, double, Figure>;

// Results in rows and columns, to be shown as text or JSON. It is a plain value, which the code
// that measures fills in and hands to the code that prints.
struct Table {
  // The table's name in JSON.
  std::string key;
  std::string title;
  std::vector<Column> columns;
  // Each has one cell per column.
  std::vector<std::vector<Cell>> rows;
};

// `value` with `decimals` digits after the point and commas between the thousands.
std::string formatNumber(double value, int decimals = 0);

// The cell without its spread.
std::string formatCell(const Cell& cell, int decimals);

// "LOW–HIGH", or nothing for a figure of fewer than two samples.
std::string formatSpread(const Figure& figure, int decimals);

// The title, if any, and aligned columns: text to the left, numbers to the right.
std::string formatTable(const Table& table);

}  // namespace weft::support
