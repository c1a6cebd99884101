#include "control/status_text.h"

#include <sstream>

namespace weft::arbiter {
namespace {

std::string restOf(std::istream& line) {
  std::string rest;
  line.ignore();
  std::getline(line, rest);
  return rest;
}

support::CpuList cpusOf(std::istream& line) {
  return support::parseCpuList(restOf(line)).value_or(support::CpuList{});
}

}  // namespace

std::string formatStatus(const Status& status) {
  std::ostringstream text;
  text << "scope " << status.scope << "\ncgroup " << status.cgroupVersion;
  text << "\nunmanaged " << support::formatCpuList(status.unmanagedCpus);
  text << "\nreserved " << support::formatCpuList(status.reservedCpus);
  text << "\ncounts " << status.grants << ' ' << status.forcedReleases << ' ' << status.repairs;
  for (const auto& warning : status.warnings) text << "\nwarning " << warning;
  for (const auto& app : status.apps) {
    text << "\napp " << app.pid << ' ' << app.uid << ' ' << app.requestedCores;
    text << "\nname " << app.name << "\ncpus " << support::formatCpuList(app.cpus);
    text << "\nlent " << support::formatCpuList(app.lentCpus);
  }
  text << '\n';
  return text.str();
}

Status parseStatus(const std::string& text) {
  Status status;
  std::istringstream lines(text);
  for (std::string content; std::getline(lines, content);) {
    std::istringstream line(content);
    std::string key;
    line >> key;
    if (key == "scope") status.scope = restOf(line);
    if (key == "cgroup") line >> status.cgroupVersion;
    if (key == "unmanaged") status.unmanagedCpus = cpusOf(line);
    if (key == "reserved") status.reservedCpus = cpusOf(line);
    if (key == "counts") line >> status.grants >> status.forcedReleases >> status.repairs;
    if (key == "warning") status.warnings.push_back(restOf(line));
    if (key == "app") {
      AppStatus& app = status.apps.emplace_back();
      line >> app.pid >> app.uid >> app.requestedCores;
    }
    if (status.apps.empty()) continue;
    if (key == "name") status.apps.back().name = restOf(line);
    if (key == "cpus") status.apps.back().cpus = cpusOf(line);
    if (key == "lent") status.apps.back().lentCpus = cpusOf(line);
  }
  return status;
}

}  // namespace weft::arbiter
