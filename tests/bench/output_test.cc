#include <gtest/gtest.h>

#include <fstream>

#include "bench/vocabulary.h"
#include "helpers/conditions.h"
#include "output/result_folder.h"
#include "support/files.h"
#include "testbed/needs.h"
#include "testbed/temporary_directory.h"

namespace weft::bench {
namespace {

using testing::IsNotSubstring;
using testing::IsSubstring;

constexpr const char* kHostile = "<b>\"it's\" `exit 1` @x\n";

Results example() {
  const Table table{"latency",
                    kHostile,
                    {{"name", "Name"}, {"p99_us", "p99 µs", 1}},
                    {{kHostile, 1234567.25}, {"b", kNoValue}, {"c", summarize({1, 2, 4})}}};
  const Series series{kHostile, {1, 2, 3}, {summarize({1, 2, 4}), {}, single(0)}};
  const Plot plot{"p99",
                  kHostile,
                  2,
                  {{.logarithmic = true, .series = {series}},
                   {.categories = {kHostile, "b", "c"}, .series = {series}},
                   {.title = "Nothing measured", .series = {{"Weft", {1}, {Figure()}}}}}};
  return {describeMachine(),
          {{.experiment = "first", .report = {{table}, {atMost("ratio", single(2), 1)}, {plot}}},
           {.experiment = "second", .status = Result::Status::kSkipped, .problem = "no cores"}}};
}

TEST(Output, JsonKeepsDigitsAndSpreadsAndShowsNoValueAsNull) {
  const auto json = formatAsJson(example());
  for (const auto* part : {R"("version": 1)", R"("name": "<b>\"it's\")", R"("p99_us": 1234567.25)",
                           R"("p99_us": null)", R"("high": 4.0)", R"("met": "no")",
                           R"("problem": "no cores")", R"("kernel": ")"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, part, json);
  }
}

TEST(Output, MarkdownHasARowForEachRowWithItsSpreads) {
  auto results = example();
  results.experiments[0].report.tables[0].rows[0][0] = "a|b\n";
  EXPECT_PRED_FORMAT2(IsSubstring,
                      "\n\n| Name | p99 µs |\n|---|--:|\n| a\\|b  | 1,234,567.2 |\n| b | " +
                          formatNumber(kNoValue) + " |\n| c | 2.0 (1.0–4.0) |\n\n",
                      formatAsMarkdown(results));
}

TEST(Output, PageAndPlotsKeepTextAsText) {
  WEFT_REQUIRE(isInstalled("gnuplot"), "gnuplot is not installed");
  const TemporaryDirectory directory;
  auto results = example();
  ResultFolder(directory.file("new/results")).write(results);
  EXPECT_EQ(results.experiments[0].report.notes, std::vector<std::string>());

  const auto page = support::readFile(directory.file("new/results/index.html")).value();
  EXPECT_PRED_FORMAT2(IsNotSubstring, "<b>", page);
  for (const auto* part : {"&#60;b&#62;", "data:image/svg+xml,", "<tr class=missed><td>ratio",
                           "0 of 1 targets met", "skipped: no cores"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, part, page);
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "&lt;b>\"it's\" `exit 1` @x",
                      support::readFile(directory.file("new/results/first-p99.svg")).value());
}

TEST(Output, NeverGoesToAFolderWithFilesInIt) {
  const TemporaryDirectory directory;
  std::ofstream(directory.file("index.html")) << "mine";
  EXPECT_THROW(ResultFolder{directory.path()}, std::runtime_error);
  EXPECT_THROW(ResultFolder{directory.file("index.html")}, std::runtime_error);
  EXPECT_EQ(support::readFile(directory.file("index.html")), "mine");
}

}  // namespace
}  // namespace weft::bench
