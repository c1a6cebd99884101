#include <cerrno>
#include <cstring>

#include "doctor/findings.h"
#include "support/text.h"
#include "support/words.h"
#include "view/lines.h"

namespace weft::cli {
namespace {

using support::hasWord;
using support::printable;
using support::split;

std::string releaseOf(const Machine& machine) {
  return machine.read("/proc/sys/kernel/osrelease").value_or("");
}

// False if the release is unknown.
bool isBefore(const Machine& machine, int major, int minor) {
  const auto parts = split(releaseOf(machine), ".-+");
  const auto number = [&](int index) {
    return support::parseNumber<int>(parts[index]).value_or(0);
  };
  return parts.size() >= 2 && std::pair(number(0), number(1)) < std::pair(major, minor);
}

void checkRelease(const Machine& machine, Topic topic) {
  const std::string name = "Linux " + printable(releaseOf(machine));
  if (releaseOf(machine).empty()) topic.fail("/proc cannot be read", "mount -t proc proc /proc");
  if (isBefore(machine, 5, 3)) topic.fail(name + " has no pidfds", "run Linux 5.3 or later");
  topic.otherwise(isBefore(machine, 6, 2)
                      ? name + ", on which a grant erases what taskset or CPUAffinity= set"
                      : name);
}

void checkCpus(const Machine& machine, Topic topic) {
  const auto online =
      support::parseCpuList(machine.read("/sys/devices/system/cpu/online").value_or(""))
          .value_or(support::CpuList{});
  if (online.empty()) topic.fail("/sys lists no CPUs", "mount -t sysfs sysfs /sys");
  if (online.size() == 1) {
    topic.fail("the only CPU must stay unmanaged, so there is none to grant",
               "give the machine a second CPU");
  }
  topic.otherwise(countOf(online.size(), "CPU") + " online");
}

void checkClock(const Machine& machine, Topic topic) {
  const std::string folder = "/sys/devices/system/clocksource/clocksource0/";
  const auto source = machine.read(folder + "current_clocksource");
  if (!source) return topic.warn("the clock source is unknown", "make " + folder + " readable");
  // Reading one of these takes a system call or a device access, and the runtime reads it often.
  if (hasWord("acpi_pm hpet jiffies pit refined-jiffies xen", *source)) {
    const bool hasTsc = hasWord(machine.read(folder + "available_clocksource").value_or(""), "tsc");
    topic.warn("the clock source " + *source + " is slow to read, which slows thread switches",
               hasTsc ? "echo tsc > " + folder + "current_clocksource"
                      : "see why the kernel gave up a faster one: dmesg | grep -i clocksource");
  }
  topic.otherwise(printable(*source));
}

void checkIoUring(const Machine& machine, Topic topic) {
  const auto lack = [&](const std::string& cause, const std::string& remedy) {
    topic.warn(cause + ", so applications use epoll", remedy);
  };
  const std::string disabled = machine.read("/proc/sys/kernel/io_uring_disabled").value_or("0");
  const int error = machine.ioUringError;
  if (isBefore(machine, 6, 1)) {
    lack("it can lose events on this kernel", "run Linux 6.1 or later");
  } else if (error != 0 && disabled != "0") {
    lack("kernel.io_uring_disabled forbids it", "sysctl kernel.io_uring_disabled=0");
  } else if (error == ENOMEM) {
    lack("there is no memory for a ring", "raise ulimit -l, or LimitMEMLOCK= in the unit");
  } else if (error != 0 && !machine.node().empty()) {
    // Recent container runtimes forbid it by default, and the arbiter has no use for it.
    topic.otherwise("refused in this pod; `weft status` shows what each other pod uses");
  } else if (error != 0) {
    lack(std::string("it is refused (") + std::strerror(error) + ")",
         "allow the io_uring system calls in the container or unit, on a kernel with "
         "CONFIG_IO_URING");
  }
  topic.otherwise(disabled == "0" ? "available" : "available to this user, but not to all");
}

}  // namespace

void checkKernel(const Machine& machine, Findings& findings) {
  checkRelease(machine, {findings, "kernel"});
  checkCpus(machine, {findings, "cpus"});
  checkClock(machine, {findings, "clock"});
  checkIoUring(machine, {findings, "io_uring"});
}

}  // namespace weft::cli
