#include "host/profiles/memcached.h"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "host/profiles/hostable.h"
#include "host/profiles/memcached_arguments.h"
#include "host/profiles/process_limits.h"

namespace weft::host {
namespace {

// The program as it is loaded, without its libraries.
dl_phdr_info loadedProgram() {
  dl_phdr_info program{};
  ::dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t, void* result) {
        *static_cast<dl_phdr_info*>(result) = *first;
        return 1;
      },
      &program);
  return program;
}

CodeRange programCode() {
  const dl_phdr_info program = loadedProgram();
  CodeRange code;
  // The segments ascend.
  for (const auto& segment : std::span(program.dlpi_phdr, program.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    const std::uintptr_t begin = program.dlpi_addr + segment.p_vaddr;
    if (code.end == 0) code.begin = begin;
    code.end = begin + segment.p_memsz;
  }
  return code;
}

// Linkers differ in which of the read-only segments they put the program's strings in.
int descriptorsPerWorker() {
  const dl_phdr_info program = loadedProgram();
  int fewest = memcached::descriptorsPerWorker("");
  for (const auto& segment : std::span(program.dlpi_phdr, program.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) continue;
    const auto* start = reinterpret_cast<const char*>(program.dlpi_addr + segment.p_vaddr);
    fewest = std::min(fewest, memcached::descriptorsPerWorker({start, segment.p_filesz}));
  }
  return fewest;
}

// The CPU affinity would give too few: under an arbiter it lacks the cores that others hold now.
int mostCores(std::optional<int> allowed) {
  const int grantable = static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)) - 1;
  return std::max(
      1, std::min({grantable, allowed.value_or(grantable), numberIn("WEFT_MAX_CORES", grantable)}));
}

// The limit that added workers could make memcached run into; null if none.
const char* limitOnWorkers(int added, int cores) {
  if (isAddressSpaceLimited()) return "its address space is limited (ulimit -v or -d)";
  // memcached has about ten threads of its own, and more with extstore. The runtime has one for
  // each core and a few others.
  const long needed = added + cores + 32;
  if (threadsLeftByRlimit() < needed) return "the limit on processes is low (ulimit -u)";
  if (threadsLeftByCgroups() < needed) return "its cgroup's limit on tasks is low (TasksMax=)";
  return nullptr;
}

// Adapts the arguments as far as the process's limits allow, and says so where they are in the way.
memcached::Adaptation adaptWithinLimits(const std::vector<std::string>& arguments, int cores) {
  memcached::Circumstances circumstances{.cores = cores,
                                         .descriptorsPerWorker = descriptorsPerWorker()};
  memcached::Adaptation wanted = memcached::adapt(arguments, circumstances);
  if (const char* limit = wanted.addedWorkers > 0
                              ? limitOnWorkers(wanted.addedWorkers, circumstances.cores)
                              : nullptr) {
    std::fprintf(stderr,
                 "weft: memcached gets no added workers, because %s; raise that limit, or choose "
                 "the number with -t\n",
                 limit);
    circumstances.mayAddWorkers = false;
    wanted = memcached::adapt(arguments, circumstances);
  }
  circumstances.mostDescriptors = allowDescriptors(wanted.descriptors);
  if (circumstances.mostDescriptors >= wanted.descriptors) return wanted;

  memcached::Adaptation possible = memcached::adapt(arguments, circumstances);
  // If the limit is too low even for -c, memcached has a complaint of its own.
  if (possible.descriptors != 0) {
    std::fprintf(stderr,
                 "weft: memcached gets no added workers, and the runtime's descriptors may come "
                 "out of -c; raise ulimit -Hn to %ld\n",
                 wanted.descriptors);
  }
  return possible;
}

}  // namespace

ServerProfile memcachedProfile(std::span<char*> arguments, std::optional<int> allowedCores) {
  // These two are never freed: the server keeps pointers to its arguments, and its threads outlive
  // main().
  static auto* const adapted = new memcached::Adaptation(
      adaptWithinLimits({arguments.begin() + 1, arguments.end()}, mostCores(allowedCores)));
  static auto* const words = new std::vector<char*>{arguments[0]};
  for (auto& word : adapted->arguments) words->push_back(word.data());
  words->push_back(nullptr);
  // The main thread only accepts connections and keeps the clock, so it stays a kernel thread.
  return {.adoptsMainThread = false,
          .startsRuntimeWithFirstThread = true,
          .yieldsForMutexesIn = programCode(),
          // Its workers never wait for each other on a core, and one batch of events can be long.
          .longestTurn = std::chrono::seconds(1),
          .renumbersDescriptors = adapted->keepsDefaultLimit,
          .holdsWrites = true,
          .arguments = std::span(*words).first(words->size() - 1)};
}

}  // namespace weft::host
