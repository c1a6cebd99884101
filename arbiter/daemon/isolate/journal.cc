#include "daemon/isolate/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "daemon/os/log.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

using nlohmann::json;

constexpr int kFormatVersion = 1;

// A cgroup's name is any bytes, and JSON is UTF-8. So each byte is stored as one code point.
std::string widen(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += static_cast<char>(0xc0 | byte >> 6);
    text += static_cast<char>(byte >= 0x80 ? byte & 0xbf : byte);
  }
  return text;
}

std::string narrow(const std::string& text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const unsigned char lead = text[i];
    bytes += static_cast<char>(lead < 0x80 ? lead : lead << 6 | (text[++i] & 0x3f));
  }
  return bytes;
}

std::string encode(const SavedState& state) {
  json root = {{"version", kFormatVersion}, {"enabled_cpusets", state.enabledCpusets}};
  for (const std::string& group : state.opened) root["opened"] += widen(group);
  for (const auto& own : state.groups) {
    root["groups"] +=
        {{"group", widen(own.group)}, {"origin", widen(own.origin)}, {"splits", own.splitsOrigin}};
  }
  for (const auto& [group, fence] : state.fences) {
    root["fences"] += {{"group", widen(group)}, {"inode", fence.inode}, {"cpus", fence.cpus}};
  }
  for (const auto& [irq, cpus] : state.interrupts) {
    root["interrupts"] += {{"irq", irq}, {"cpus", cpus}};
  }
  for (const auto& [thread, cpus] : state.affinities) {
    root["affinities"] += {{"id", thread.id}, {"started", thread.startTime}, {"cpus", cpus}};
  }
  for (const auto& [process, credentials] : state.clients) {
    root["clients"] += {{"id", process.id},
                        {"started", process.startTime},
                        {"uid", credentials.uid},
                        {"groups", credentials.groups}};
  }
  return root.dump() + '\n';
}

SavedState decode(const std::string& text) {
  json root = json::parse(text);
  if (root.at("version") != kFormatVersion) {
    throw std::runtime_error("it has a format that this release does not know");
  }
  const auto taskOf = [](const json& entry) { return TaskId{entry.at("id"), entry.at("started")}; };
  SavedState state{.enabledCpusets = root.at("enabled_cpusets")};
  for (const json& entry : root["opened"]) state.opened.insert(narrow(entry));
  for (const json& entry : root["groups"]) {
    state.groups.push_back(
        {narrow(entry.at("group")), narrow(entry.at("origin")), entry.at("splits")});
  }
  for (const json& entry : root["fences"]) {
    state.fences[narrow(entry.at("group"))] = {entry.at("inode"), entry.at("cpus")};
  }
  for (const json& entry : root["interrupts"]) state.interrupts[entry.at("irq")] = entry.at("cpus");
  for (const json& entry : root["affinities"]) {
    state.affinities.push_back({taskOf(entry), entry.at("cpus")});
  }
  for (const json& entry : root["clients"]) {
    state.clients.push_back({taskOf(entry), {entry.at("uid"), entry.at("groups")}});
  }
  return state;
}

}  // namespace

Journal::Journal(const std::string& scope, const std::string& runFolder)
    : directory_(runFolder + (scope.empty() ? "/weft/machine" : "/weft-scope-" + scope)),
      file_(directory_ + "/state.json") {
  if (scope.empty()) ::mkdir((runFolder + "/weft").c_str(), 0755);
  // A daemon that is stopping may remove the directory between our opening and locking it.
  for (struct stat locked{}; locked.st_nlink == 0; ::fstat(lock_.get(), &locked)) {
    if (::mkdir(directory_.c_str(), 0700) != 0 && errno != EEXIST) {
      support::throwErrno("cannot create " + directory_);
    }
    lock_.reset(::open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!lock_) support::throwErrno("cannot open " + directory_);
    if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
      throw std::runtime_error(scope.empty()
                                   ? "another weft-arbiter governs this machine; stop it first"
                                   : "the scope '" + scope +
                                         "' is already in use; stop its arbiter or pick another");
    }
  }

  const auto text = support::readFile(file_);
  if (!text && errno != ENOENT) support::throwErrno("cannot read " + file_);
  try {
    if (text) state_ = decode(*text);
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot use " + file_ + " (" + support::printable(error.what()) +
                             "); run --restore with the release that wrote it, or reboot");
  }
}

Journal::~Journal() {
  ::unlink((file_ + ".new").c_str());
  ::rmdir(directory_.c_str());
}

void Journal::save() {
  const std::string text = encode(state_);
  if (text == encode({})) {
    ::unlink(file_.c_str());
    return;
  }
  const std::string draft = file_ + ".new";
  const support::FileDescriptor file(
      ::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  errno = ENOSPC;  // What a short write means.
  if (!file || ::write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      ::rename(draft.c_str(), file_.c_str()) != 0) {
    support::throwErrno("cannot save " + file_);
  }
}

void Journal::trySave() {
  try {
    save();
  } catch (const std::exception& error) {
    logWarning(error.what());
  }
}

}  // namespace weft::arbiter
