#pragma once

#include <filesystem>
#include <string>

#include "output/page.h"

namespace weft::bench {

// The folder that holds results.json, results.txt, index.html and one SVG file per plot.
// weft-bench's main thread owns it and is its only caller.
class ResultFolder {
 public:
  // Creates it. Throws if it cannot be written to, or has anything in it.
  explicit ResultFolder(const std::string& path);

  // Writes all the files anew, each at one stroke. A plot that cannot be drawn becomes a note.
  void write(Results& results);

  std::string page() const { return path_ / "index.html"; }

 private:
  void drawPlots(Result& result);
  void writeFile(const std::string& name, const std::string& text) const;

  const std::filesystem::path path_;
  Drawings drawings_;
  // How many experiments' plots have been tried.
  std::size_t drawn_ = 0;
};

}  // namespace weft::bench
