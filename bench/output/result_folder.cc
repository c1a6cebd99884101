#include "output/result_folder.h"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <stdexcept>

#include "output/drawing.h"
#include "support/error.h"
#include "support/text.h"
#include "testbed/needs.h"

namespace weft::bench {

ResultFolder::ResultFolder(const std::string& path) : path_(path) {
  const auto name = support::printable(path);
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (!error && ::access(path.c_str(), R_OK | W_OK) != 0) error = {errno, std::generic_category()};
  if (error) {
    throw std::runtime_error("cannot write to " + name + ": " + error.message() +
                             "; name another folder with --out");
  }
  if (!std::filesystem::is_empty(path_)) {
    throw std::runtime_error(name + " is not empty; name a new folder with --out");
  }
}

void ResultFolder::write(Results& results) {
  for (; drawn_ < results.experiments.size(); ++drawn_) drawPlots(results.experiments[drawn_]);
  writeFile("results.json", formatAsJson(results));
  writeFile("results.txt", formatAsText(results));
  writeFile("results.md", formatAsMarkdown(results));
  writeFile("index.html", formatAsPage(results, drawings_));
}

void ResultFolder::drawPlots(Result& result) {
  try {
    for (const Plot& plot : result.report.plots) {
      requireProgram("gnuplot");
      const auto name = fileNameOf(result, plot);
      writeFile(name, drawings_[name] = draw(plot));
    }
  } catch (const std::runtime_error& error) {
    result.report.notes.push_back(std::string("A plot is missing: ") + error.what() + ".");
  }
}

void ResultFolder::writeFile(const std::string& name, const std::string& text) const {
  const std::string path = path_ / name;
  const auto unfinished = path + ".new";
  std::ofstream file(unfinished);
  file << text;
  file.close();
  if (!file || std::rename(unfinished.c_str(), path.c_str()) != 0) {
    support::throwErrno("cannot write " + support::printable(path));
  }
}

}  // namespace weft::bench
