#include "batching/cases.h"

#include <gflags/gflags.h>

#include <sstream>

#include "support/commands.h"
#include "support/text.h"

DEFINE_string(case, "",
              "some of get,get8,mg8,redis24,redis192,redis768,second-core,light,redis-light");

namespace weft::bench::batching {
namespace {

std::vector<Case> allCases() {
  using enum Case::Goal;
  using enum Protocol;
  return {
      {"get", "memcached, 128 clients", kMemcached, 128, 1, kCpuTime, 0.8},
      {"get8", "memcached, 8 gets at once", kMemcached, 128, 8, kThroughput, 4},
      {"mg8", "memcached, 8 mgs at once", kMemcachedMeta, 128, 8, kCpuTime, 0.95, true},
      {"redis24", "Redis, 24 clients", kRedis, 24, 1, kCpuTime, 0.92},
      {"redis192", "Redis, 192 clients", kRedis, 192, 1, kCpuTime, 0.92},
      {"redis768", "Redis, 768 clients", kRedis, 768, 1, kCpuTime, 0.92},
      {"second-core", "Redis, two cores, 192 clients", kRedis, 192, 1, kOwnCoreCpuTime, 0.6, true},
      {"light", "memcached, light load", kMemcached, 32, 1, kLatency, 1.05, true},
      {"redis-light", "Redis, light load", kRedis, 32, 1, kLatency, 1.05},
  };
}

Case caseCalled(const std::string& name) {
  std::string names;
  for (const Case& each : allCases()) {
    if (name == each.name) return each;
    names.append(names.empty() ? "" : ",").append(each.name);
  }
  throw support::UsageError("there is no case '" + support::printable(name) +
                            "'; give some of --case=" + names);
}

}  // namespace

std::vector<Case> chooseCases(bool quick) {
  std::vector<Case> cases;
  std::istringstream names(FLAGS_case);
  for (std::string name; std::getline(names, name, ',');) cases.push_back(caseCalled(name));
  if (!cases.empty()) return cases;
  cases = allCases();
  std::erase_if(cases, [&](const Case& each) { return quick && !each.isPartOfQuickRun; });
  return cases;
}

}  // namespace weft::bench::batching
