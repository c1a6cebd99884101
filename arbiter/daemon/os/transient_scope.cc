#include "daemon/os/transient_scope.h"

#include <systemd/sd-bus.h>

#include <cstring>
#include <memory>
#include <stdexcept>

#include "daemon/decide/clock.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

constexpr const char* kService = "org.freedesktop.systemd1";
constexpr const char* kObject = "/org/freedesktop/systemd1";
constexpr const char* kManager = "org.freedesktop.systemd1.Manager";
constexpr std::chrono::microseconds kPatience = std::chrono::seconds(5);

[[noreturn]] void fail(const std::string& cause) {
  throw std::runtime_error("systemd made no scope for the process (" + support::printable(cause) +
                           "); run it as a unit with Slice=weft.slice and Delegate=cpuset");
}

void check(int result) {
  if (result < 0) fail(std::strerror(-result));
}

struct Job {
  std::string unit;
  std::string result;  // Empty until it has ended.
};

int onJobRemoved(sd_bus_message* message, void* context, sd_bus_error* /*error*/) {
  Job& job = *static_cast<Job*>(context);
  const char* unit = nullptr;
  const char* result = nullptr;
  if (sd_bus_message_read(message, "uoss", nullptr, nullptr, &unit, &result) >= 0 &&
      unit == job.unit) {
    job.result = result;
  }
  return 0;
}

}  // namespace

void startTransientScope(pid_t pid, const std::string& session) {
  // The time keeps the name apart from that of an earlier scope which is not yet collected.
  Job job{"weft-app-" + std::to_string(pid) + "-" +
          std::to_string(Clock::now().time_since_epoch() / std::chrono::milliseconds(1)) +
          ".scope"};
  sd_bus* bus = nullptr;
  check(sd_bus_open_system(&bus));
  const std::unique_ptr<sd_bus, sd_bus* (*)(sd_bus*)> owner(bus, sd_bus_close_unref);
  check(sd_bus_set_method_call_timeout(bus, kPatience.count()));
  check(sd_bus_match_signal(bus, nullptr, kService, kObject, kManager, "JobRemoved", onJobRemoved,
                            &job));

  sd_bus_error error{};
  const int result =
      sd_bus_call_method(bus, kService, kObject, kManager, "StartTransientUnit", &error, nullptr,
                         "ssa(sv)a(sa(sv))", job.unit.c_str(), "fail", 6,   //
                         "Description", "s", "Weft application",            //
                         "PIDs", "au", 1, static_cast<std::uint32_t>(pid),  //
                         "Slice", "s", kSlice,                              //
                         "DelegateControllers", "as", 1, "cpuset",          //
                         "BindsTo", "as", 1, session.c_str(),               //
                         "CollectMode", "s", "inactive-or-failed", 0);
  const std::string refusal = error.message != nullptr ? error.message : "";
  sd_bus_error_free(&error);
  if (!refusal.empty()) fail(refusal);
  check(result);

  for (const TimePoint deadline = Clock::now() + kPatience; job.result.empty();) {
    if (Clock::now() > deadline) fail("it did not answer");
    const int progress = sd_bus_process(bus, nullptr);
    check(progress);
    if (progress == 0) check(sd_bus_wait(bus, kPatience.count() / 10));
  }
  if (job.result != "done") fail(job.result);
}

}  // namespace weft::arbiter
