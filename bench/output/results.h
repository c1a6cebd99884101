// All that one run of weft-bench found, and the forms that it is written in.
#pragma once

#include <string>
#include <vector>

#include "bench/report.h"
#include "bench/vocabulary.h"

namespace weft::bench {

// One fact about the machine. Its value is empty if it could not be found out.
struct Fact {
  // Its name in JSON.
  std::string key;
  std::string heading;
  Cell value;
};

// The hardware and software that the caller runs on, and the time.
std::vector<Fact> describeMachine();

struct Result {
  enum class Status { kMeasured, kSkipped, kFailed };

  std::string experiment;
  std::string summary;
  // The command line that runs this experiment alone.
  std::string command;
  Status status = Status::kMeasured;
  // Why it was skipped, or how it failed.
  std::string problem;
  Seconds duration{};
  double stolenPercent = kNoValue;
  Report report;

  // "measured in 1:05; 4 of 5 targets met", or what kept it from that.
  std::string outcome() const;
};

struct Results {
  std::vector<Fact> machine;
  std::vector<Result> experiments;
};

// What the text and the page say about the numbers in brackets.
inline constexpr const char* kSpreadNote =
    "Figures are medians, with the middle half of the samples beside them; up to four samples, "
    "all.";

Table targetTable(const std::vector<Target>& targets);

std::string formatAsText(const Results& results);
std::string formatAsMarkdown(const Results& results);
std::string formatAsJson(const Results& results);

// The name of a plot's file.
inline std::string fileNameOf(const Result& result, const Plot& plot) {
  return result.experiment + "-" + plot.key + ".svg";
}

}  // namespace weft::bench
