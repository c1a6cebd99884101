#pragma once

#include <string>
#include <vector>

#include "bench/vocabulary.h"

namespace weft::bench {

struct Series {
  // A name keeps its colour throughout a plot.
  std::string name;
  // For bars, `x` is empty and `y` has one figure per category.
  std::vector<double> x;
  std::vector<Figure> y;
};

struct Panel {
  std::string title;
  std::string xLabel;
  // Panels with the same one share their scale.
  std::string yLabel;
  bool logarithmic = false;
  // If there are any, the panel has a group of bars for each, and else lines.
  std::vector<std::string> categories;
  std::vector<Series> series;
};

// Panels with one legend. Whiskers or bands show each figure's spread.
struct Plot {
  // Part of its file's name.
  std::string key;
  std::string title;
  // How many panels stand side by side.
  int columns = 1;
  std::vector<Panel> panels;
};

}  // namespace weft::bench
