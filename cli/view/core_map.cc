#include "view/core_map.h"

#include <algorithm>
#include <cctype>
#include <span>

#include "view/cpu_states.h"

namespace weft::cli {
namespace {

using arbiter::PhysicalCore;
using Use = CpuState::Use;
using Cores = std::span<const PhysicalCore>;

constexpr std::size_t kLetters = 26;
// The eye can count this many columns, and a wider gap follows them.
constexpr std::size_t kGroup = 8;
constexpr std::size_t kWidthOfAFile = 100;

// In the order of Use. The last two stand for an application.
constexpr std::string_view kSymbols = "#.-";
constexpr std::array kMeanings{"reserved", "unmanaged", "kept empty", "dedicated to ", "lent to "};

std::string symbolOf(const CpuState& state, std::size_t apps) {
  std::string symbol = keyOf(std::max(state.app, 0), apps);
  for (char& letter : symbol) {
    if (state.use == Use::kLent) letter = static_cast<char>(std::tolower(letter));
    if (state.app < 0) letter = kSymbols.at(static_cast<std::size_t>(state.use));
  }
  return symbol;
}

bool inSameBlock(const PhysicalCore& a, const PhysicalCore& b) {
  return a.socket == b.socket && a.node == b.node;
}

// The leading cores, up to `most`, whose CPU numbers rise evenly in each row.
Cores leadingRun(Cores cores, std::size_t most) {
  const auto continues = [&](std::size_t index) {
    const PhysicalCore& core = cores[index];
    if (!inSameBlock(core, cores[0]) || core.cpus.size() != cores[0].cpus.size()) return false;
    for (std::size_t row = 0; row < core.cpus.size(); ++row) {
      const int step = core.cpus[row] - cores[index - 1].cpus[row];
      if (step <= 0 || step != cores[1].cpus[row] - cores[0].cpus[row]) return false;
    }
    return true;
  };
  std::size_t count = 1;
  while (count < std::min(most, cores.size()) && continues(count)) ++count;
  return cores.first(count);
}

// The CPUs of one row of a run, as taskset writes them: "4", "4-7" or "4-10:2".
std::string labelOf(Cores run, std::size_t row) {
  std::string label = std::to_string(run.front().cpus[row]);
  if (run.size() == 1) return label;
  label.append("-").append(std::to_string(run.back().cpus[row]));
  const int step = run[1].cpus[row] - run[0].cpus[row];
  return step == 1 ? label : label + ":" + std::to_string(step);
}

std::size_t widestLabel(Cores cores, std::size_t columns) {
  std::size_t widest = 0;
  for (Cores run; !cores.empty(); cores = cores.subspan(run.size())) {
    run = leadingRun(cores, columns);
    for (std::size_t row = 0; row < run[0].cpus.size(); ++row) {
      widest = std::max(widest, labelOf(run, row).size());
    }
  }
  return widest;
}

// The most that fit. It is a power of two, which divides most sockets evenly.
std::size_t columnsFor(Cores cores, std::size_t symbolWidth, std::size_t width) {
  const auto widthOf = [&](std::size_t columns) {
    return 2 + widestLabel(cores, columns) + columns * (symbolWidth + 1) +
           (columns + kGroup - 1) / kGroup;
  };
  std::size_t columns = 64;
  while (columns > 1 && widthOf(columns) > width) columns /= 2;
  return columns;
}

// Explains the first CPU of each use.
void addLegend(Lines& lines, const std::map<int, CpuState>& states, std::size_t apps,
               std::size_t width) {
  std::map<Use, CpuState> examples;
  for (const auto& [cpu, state] : states) examples.try_emplace(state.use, state);
  lines.emplace_back();
  for (const auto& [use, state] : examples) {
    std::string entry = symbolOf(state, apps) + " " + kMeanings.at(static_cast<std::size_t>(use));
    if (state.app >= 0) entry += keyOf(state.app, apps);
    if (!lines.back().text.empty() && lines.back().text.size() + 2 + entry.size() > width) {
      lines.emplace_back();
    }
    lines.back().text.append("  ").append(entry);
  }
}

}  // namespace

std::string keyOf(std::size_t index, std::size_t count) {
  std::string key;
  for (std::size_t keys = 1; key.empty() || keys < count; keys *= kLetters, index /= kLetters) {
    key.insert(key.begin(), static_cast<char>('A' + index % kLetters));
  }
  return key;
}

void addCoreMap(Lines& lines, const arbiter::Status& status, std::size_t width) {
  const auto states = cpuStatesOf(status);
  const std::size_t apps = status.apps.size();
  const std::size_t columns =
      columnsFor(status.cores, keyOf(0, apps).size(), width == kAnyWidth ? kWidthOfAFile : width);
  const std::size_t labelWidth = widestLabel(status.cores, columns);

  Cores run;
  for (Cores rest = status.cores; !rest.empty(); rest = rest.subspan(run.size())) {
    const PhysicalCore& first = rest[0];
    if (run.empty() || !inSameBlock(first, run[0])) {
      lines.push_back(
          {"Socket " + std::to_string(first.socket) + ", node " + std::to_string(first.node),
           Line::Tone::kHeading});
    } else if (first.cpus.size() > 1 || run[0].cpus.size() > 1) {
      // Else the rows of two runs would look like siblings.
      lines.emplace_back();
    }
    run = leadingRun(rest, columns);
    for (std::size_t row = 0; row < first.cpus.size(); ++row) {
      std::string text = labelOf(run, row);
      text.insert(0, 2 + labelWidth - text.size(), ' ');
      for (std::size_t column = 0; column < run.size(); ++column) {
        text.append(column % kGroup == 0 ? "  " : " ");
        text.append(symbolOf(states.at(run[column].cpus[row]), apps));
      }
      lines.push_back({std::move(text)});
    }
  }
  addLegend(lines, states, apps, width);
}

}  // namespace weft::cli
