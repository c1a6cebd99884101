#include "output/drawing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "support/child_process.h"
#include "support/text.h"
#include "testbed/temporary_directory.h"

namespace weft::bench {
namespace {

// In pixels.
constexpr int kWidth = 960;
constexpr int kTitleHeight = 34;
constexpr int kLegendLineHeight = 20;
constexpr int kLegendColumns = 3;

// Okabe and Ito's colours, which colour-blind readers can tell apart. Weft gets the cold ones.
constexpr std::array kWeftColours = {"#0072b2", "#009e73", "#56b4e9", "#332288"};
constexpr std::array kRivalColours = {"#d55e00", "#e69f00", "#777777", "#cc79a7", "#000000"};

// gnuplot substitutes nothing between single quotes.
std::string literal(const std::string& text) {
  std::string result = "'";
  for (const char byte : text) {
    if (byte == '\'') result += '\'';
    result += static_cast<unsigned char>(byte) < ' ' || byte == '\\' ? ' ' : byte;
  }
  return result + "'";
}

// The gnuplot commands that draw one plot. draw() makes one and uses it on the caller's thread.
class Script {
 public:
  explicit Script(const Plot& plot);
  std::string text() const { return out_.str(); }

 private:
  void chooseColours(const Plot& plot);
  std::string colourOf(const std::string& name) const;
  void addLegend(int height);
  void addYAxis(const Plot& plot, const Panel& panel);
  void addPanel(const Panel& panel);
  // Returns the clauses of a `plot` command that draw it.
  std::string addSeries(const Panel& panel, std::size_t index);

  std::ostringstream out_;
  std::vector<std::pair<std::string, const char*>> colours_;
};

Script::Script(const Plot& plot) {
  chooseColours(plot);
  const int panels = static_cast<int>(plot.panels.size());
  const int rows = (panels + plot.columns - 1) / plot.columns;
  const int legendLines = (static_cast<int>(colours_.size()) + kLegendColumns - 1) / kLegendColumns;
  const int head = kTitleHeight + legendLines * kLegendLineHeight + 10;
  const int panelHeight = plot.columns == 1 && rows > 1 ? 190 : 290;
  const int height = head + rows * panelHeight;
  out_ << "set encoding utf8\nset terminal svg size " << kWidth << ',' << height
       << " dynamic noenhanced font 'sans-serif,13' background 'white'\n"
       << "set multiplot\nunset key\nset border 3 lc '#555555'\nset tics nomirror out scale 0.5\n"
       << "set grid ytics lt 1 lc '#e4e4e4' back\nset lmargin 11\nset rmargin 3\n"
       << "set label 1 " << literal(plot.title) << " at screen 0.02," << 1 - 18.0 / height
       << " font 'sans-serif,16'\n";
  addLegend(height);
  for (int index = 0; index < panels; ++index) {
    const int row = index / plot.columns;
    out_ << "set size " << 1.0 / plot.columns << ',' << 1.0 * panelHeight / height << '\n'
         << "set origin " << 1.0 * (index % plot.columns) / plot.columns << ','
         << 1.0 * (rows - 1 - row) * panelHeight / height << '\n';
    addYAxis(plot, plot.panels[index]);
    addPanel(plot.panels[index]);
    out_ << "unset label\nunset arrow\n";
  }
  out_ << "unset multiplot\n";
}

void Script::chooseColours(const Plot& plot) {
  std::size_t wefts = 0;
  std::size_t rivals = 0;
  for (const Panel& panel : plot.panels) {
    for (const Series& series : panel.series) {
      if (!colourOf(series.name).empty()) continue;
      colours_.emplace_back(series.name, series.name.starts_with("Weft")
                                             ? kWeftColours[wefts++ % kWeftColours.size()]
                                             : kRivalColours[rivals++ % kRivalColours.size()]);
    }
  }
}

std::string Script::colourOf(const std::string& name) const {
  for (const auto& [owner, colour] : colours_) {
    if (owner == name) return " lc " + literal(colour);
  }
  return "";
}

// gnuplot's own key belongs to one panel.
void Script::addLegend(int height) {
  for (int index = 0; index < std::ssize(colours_); ++index) {
    const auto& name = colours_[index].first;
    const int line = index / kLegendColumns;
    const double x = 0.02 + 0.96 * (index % kLegendColumns) / kLegendColumns;
    const double y = 1 - (kTitleHeight + (line + 0.5) * kLegendLineHeight) / height;
    out_ << "set arrow from screen " << x << ',' << y << " rto screen 0.025,0 nohead lw 6"
         << colourOf(name) << "\nset label " << literal(name) << " at screen " << x + 0.032 << ','
         << y << '\n';
  }
}

// Panels with the same label get the same scale, so that they can be compared.
void Script::addYAxis(const Plot& plot, const Panel& panel) {
  double lowest = INFINITY;
  double highest = 0;
  for (const Panel& other : plot.panels) {
    if (other.yLabel != panel.yLabel) continue;
    for (const Series& series : other.series) {
      for (const Figure& figure : series.y) {
        if (figure.low > 0) lowest = std::min(lowest, figure.low);
        if (figure.high > highest) highest = figure.high;
      }
    }
  }
  if (highest == 0) highest = 1;
  lowest = std::min(lowest, highest);

  if (panel.logarithmic) {
    // Whole decades, so that at least two are labelled.
    out_ << "set yrange [" << std::pow(10, std::floor(std::log10(lowest))) << ':'
         << std::pow(10, std::floor(std::log10(highest)) + 1) << "]\nset logscale y\n";
  } else {
    out_ << "unset logscale y\nset yrange [0:" << 1.08 * highest << "]\n";
  }
  out_ << "set format y '%.10g'\nset ylabel " << literal(panel.yLabel) << '\n';
}

void Script::addPanel(const Panel& panel) {
  out_ << "set title " << literal(panel.title) << " offset 0,-0.6\nset xlabel "
       << literal(panel.xLabel) << '\n';
  if (panel.categories.empty()) {
    out_ << "set xrange [0:*] noextend\nset xtics autofreq\n";
  } else {
    out_ << "set xrange [-0.5:" << static_cast<double>(panel.categories.size()) - 0.5
         << "]\nset xtics (";
    for (std::size_t index = 0; index < panel.categories.size(); ++index) {
      out_ << (index == 0 ? "" : ",") << literal(panel.categories[index]) << ' ' << index;
    }
    out_ << ")\n";
  }
  std::string clauses;
  for (std::size_t index = 0; index < panel.series.size(); ++index) {
    clauses += addSeries(panel, index);
  }
  if (clauses.empty()) out_ << "set xrange [0:1]\n";
  out_ << "plot " << clauses << "NaN notitle\n";
}

std::string Script::addSeries(const Panel& panel, std::size_t index) {
  const Series& series = panel.series[index];
  const bool bars = !panel.categories.empty();
  const double barWidth = 0.8 / static_cast<double>(panel.series.size());
  std::ostringstream points;
  for (std::size_t point = 0; point < series.y.size(); ++point) {
    const Figure& y = series.y[point];
    if (y.samples == 0) continue;
    const double x =
        bars ? static_cast<double>(point) - 0.4 + (static_cast<double>(index) + 0.5) * barWidth
             : series.x.at(point);
    points << x << ' ' << y.median << ' ' << y.low << ' ' << y.high << ' ' << 0.9 * barWidth
           << '\n';
  }
  if (points.view().empty()) return "";
  const auto data = "$series" + std::to_string(index);
  const auto colour = colourOf(series.name);
  out_ << data << " << END\n" << points.view() << "END\n";
  if (bars) {
    return data + " using 1:2:5 with boxes fs solid noborder" + colour + " notitle, " + data +
           " using 1:3:(0):($4-$3) with vectors nohead lw 1.5 lc '#222222' notitle, ";
  }
  return data + " using 1:3:4 with filledcurves fs transparent solid 0.15 noborder" + colour +
         " notitle, " + data + " using 1:2 with linespoints lw 2 pt 7 ps 0.4" + colour +
         " notitle, ";
}

}  // namespace

std::string draw(const Plot& plot) {
  const TemporaryDirectory directory;
  std::ofstream(directory.file("plot")) << Script(plot).text();
  support::ChildProcess gnuplot({"gnuplot", "--default-settings", directory.file("plot")});
  if (gnuplot.wait(std::chrono::seconds(60)) != 0) {
    throw std::runtime_error("gnuplot failed: " +
                             support::printable(support::trim(gnuplot.errors())));
  }
  return gnuplot.output();
}

}  // namespace weft::bench
