#include "service/manager.h"

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "service/unit_name.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::cli {
namespace {

constexpr const char* kDestination = "org.freedesktop.systemd1";
constexpr const char* kUnit = "org.freedesktop.systemd1.Unit";
// A reload of many units on a busy machine is slow.
constexpr std::chrono::microseconds kPatience = std::chrono::minutes(3);

using Text = std::unique_ptr<char, decltype(&std::free)>;

// Receives the error of one call on the bus, and throws it. It lives on the caller's stack.
class BusError {
 public:
  BusError() = default;
  BusError(const BusError&) = delete;
  BusError& operator=(const BusError&) = delete;
  ~BusError() { sd_bus_error_free(&error_); }

  sd_bus_error* get() { return &error_; }
  void check(int result) const {
    if (result >= 0) return;
    const char* cause = error_.message != nullptr ? error_.message : std::strerror(-result);
    throw std::runtime_error("a request to systemd failed (" + support::printable(cause) +
                             "); see `systemctl status dbus`");
  }

 private:
  sd_bus_error error_{};
};

// Reads the properties of one unit, which systemd loads for the purpose if need be. It lives within
// one call of ServiceManager::load().
class UnitProperties {
 public:
  UnitProperties(sd_bus* bus, const std::string& name) : bus_(bus) {
    char* path = nullptr;
    BusError().check(sd_bus_path_encode("/org/freedesktop/systemd1/unit", name.c_str(), &path));
    object_ = Text(path, std::free).get();
  }

  std::string text(const char* property) const {
    BusError error;
    char* value = nullptr;
    error.check(sd_bus_get_property_string(bus_, kDestination, object_.c_str(), kUnit, property,
                                           error.get(), &value));
    return Text(value, std::free).get();
  }

  bool flag(const char* property) const {
    BusError error;
    int value = 0;
    error.check(sd_bus_get_property_trivial(bus_, kDestination, object_.c_str(), kUnit, property,
                                            error.get(), 'b', &value));
    return value != 0;
  }

  std::vector<std::string> list(const char* property) const {
    BusError error;
    char** values = nullptr;
    error.check(sd_bus_get_property_strv(bus_, kDestination, object_.c_str(), kUnit, property,
                                         error.get(), &values));
    const std::unique_ptr<char*, decltype(&std::free)> owner(values, std::free);
    std::vector<std::string> texts;
    for (; values != nullptr && *values != nullptr; ++values) {
      texts.emplace_back(Text(*values, std::free).get());
    }
    return texts;
  }

 private:
  sd_bus* bus_;
  std::string object_;
};

}  // namespace

ServiceManager::ServiceManager() : bus_(nullptr, sd_bus_flush_close_unref) {
  if (sd_booted() <= 0) {
    throw std::runtime_error(
        "systemd does not run this machine; add or remove `weft run --` in the command that starts "
        "the server");
  }
  sd_bus* bus = nullptr;
  if (const int result = sd_bus_open_system(&bus); result < 0) {
    throw std::runtime_error(std::string("cannot reach systemd over the system bus (") +
                             std::strerror(-result) + "); install and start dbus");
  }
  bus_.reset(bus);
  BusError().check(sd_bus_set_method_call_timeout(bus, kPatience.count()));
}

LoadedService ServiceManager::load(const std::string& name) const {
  // systemd loads no template, but an instance that nobody has configured has just its files.
  const UnitProperties unit(bus_.get(), isTemplate(name) ? instanceOf(name, "weft-probe") : name);
  const std::string id = unit.text("Id");
  LoadedService service{.name = isTemplate(name) ? templateOf(id) : id,
                        .loadState = unit.text("LoadState"),
                        .isTransient = unit.flag("Transient"),
                        .isOutdated = unit.flag("NeedDaemonReload")};
  if (service.loadState != "loaded") return service;
  auto paths = unit.list("DropInPaths");
  paths.insert(paths.begin(), unit.text("FragmentPath"));
  for (const std::string& path : paths) {
    const auto text = support::readFile(path);
    // systemd skips a link that leads nowhere.
    if (!text && errno != ENOENT) support::throwErrno("cannot read " + support::printable(path));
    service.files.push_back({path, text.value_or("")});
  }
  return service;
}

void ServiceManager::reload() const {
  BusError error;
  error.check(sd_bus_call_method(bus_.get(), kDestination, "/org/freedesktop/systemd1",
                                 "org.freedesktop.systemd1.Manager", "Reload", error.get(), nullptr,
                                 ""));
}

}  // namespace weft::cli
