#include "output/page.h"

#include <cctype>
#include <cstdio>

namespace weft::bench {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Weft benchmarks</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem;
       color: #1b1b1b; background: #fff }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
img { display: block; width: 100%; max-width: 960px; margin: 1rem 0 }
div { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding: .3rem .6rem; white-space: nowrap }
th, td { padding: .15rem .6rem; text-align: left; border-top: 1px solid #e4e4e4 }
.number { text-align: right; white-space: nowrap }
small { color: #666 }
.missed { background: #fde8e0 }
</style>
<h1>Weft benchmarks</h1>
)";

std::string escaped(const std::string& text) {
  std::string result;
  for (const char byte : text) {
    if (std::string_view("&<>\"").find(byte) == std::string_view::npos) {
      result += byte;
    } else {
      result.append("&#").append(std::to_string(byte)) += ';';
    }
  }
  return result;
}

std::string element(const std::string& name, const std::string& text) {
  return "<" + name + ">" + escaped(text) + "</" + name + ">\n";
}

// As an image of its own, because all of gnuplot's documents use the same ids.
std::string image(const std::string& svg, const std::string& description) {
  std::string html = "<img alt=\"" + escaped(description) + "\" src=\"data:image/svg+xml,";
  for (const unsigned char byte : svg) {
    if (byte < 0x80 &&
        (std::isalnum(byte) != 0 ||
         std::string_view(" .,-=/:'()").find(static_cast<char>(byte)) != std::string_view::npos)) {
      html += static_cast<char>(byte);
    } else {
      char code[4];
      html.append(code, std::snprintf(code, sizeof code, "%%%02X", byte));
    }
  }
  return html + "\">\n";
}

std::string cellAsHtml(const Cell& cell, int decimals) {
  const auto value = escaped(formatCell(cell, decimals));
  if (std::holds_alternative<std::string>(cell)) return "<td>" + value;
  const auto* figure = std::get_if<Figure>(&cell);
  if (figure == nullptr || figure->samples < 2) return "<td class=number>" + value;
  return "<td class=number title=\"" + std::to_string(figure->samples) + " samples, from " +
         formatNumber(figure->lowest, decimals) + " to " + formatNumber(figure->highest, decimals) +
         "\">" + value + " <small>" + formatSpread(*figure, decimals) + "</small>";
}

std::string tableAsHtml(const Table& table) {
  auto html = "<div><table>" + element("caption", table.title) + "<tr>";
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const bool text =
        table.rows.empty() || std::holds_alternative<std::string>(table.rows[0][column]);
    html.append(text ? "<th>" : "<th class=number>").append(escaped(table.columns[column].heading));
  }
  for (const auto& row : table.rows) {
    const bool missed = table.columns.back().key == "met" && formatCell(row.back(), 0) == "no";
    html += missed ? "\n<tr class=missed>" : "\n<tr>";
    for (std::size_t column = 0; column < row.size(); ++column) {
      html += cellAsHtml(row[column], table.columns[column].decimals);
    }
  }
  return html + "\n</table></div>\n";
}

std::string overview(const Results& results) {
  std::string html = "<div><table><tr><th>Experiment<th>Outcome\n";
  for (const Result& result : results.experiments) {
    const auto name = escaped(result.experiment);
    html.append("<tr><td><a href=\"#").append(name).append("\">").append(name).append("</a>");
    html += element("td", result.outcome());
  }
  Table machine{.title = "The machine", .columns = {{.heading = "Part"}, {.heading = "Value"}}};
  for (const Fact& fact : results.machine) {
    const auto value = formatCell(fact.value, 0);
    if (!value.empty()) machine.rows.push_back({fact.heading, value});
  }
  return html + "</table></div>\n" + element("p", kSpreadNote) + tableAsHtml(machine);
}

std::string section(const Result& result, const Drawings& drawings) {
  const Report& report = result.report;
  const auto name = escaped(result.experiment);
  auto html = "<h2 id=\"" + name + "\">" + name + "</h2>\n" + element("p", result.summary + ".") +
              "<p>" + element("code", result.command) + escaped(result.outcome()) + "</p>\n";
  if (!report.targets.empty()) html += tableAsHtml(targetTable(report.targets));
  for (const Plot& plot : report.plots) {
    const auto drawing = drawings.find(fileNameOf(result, plot));
    if (drawing != drawings.end()) html += image(drawing->second, plot.title);
  }
  for (const Table& table : report.tables) html += tableAsHtml(table);
  for (const auto& note : report.notes) html += element("p", note);
  return html;
}

}  // namespace

std::string formatAsPage(const Results& results, const Drawings& drawings) {
  auto html = kHead + overview(results);
  for (const Result& result : results.experiments) html += section(result, drawings);
  return html + "</html>\n";
}

}  // namespace weft::bench
