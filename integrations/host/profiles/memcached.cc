#include "host/profiles/memcached.h"

#include <link.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "host/profiles/hostable.h"
#include "host/profiles/memcached_arguments.h"

namespace weft::host {
namespace {

// The addresses of the program, without its libraries.
CodeRange programCode() {
  CodeRange code;
  ::dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void* result) {
        auto& range = *static_cast<CodeRange*>(result);
        for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          const std::uintptr_t begin = program->dlpi_addr + segment.p_vaddr;
          if (range.end == 0) range.begin = begin;
          range.end = begin + segment.p_memsz;
        }
        // The program comes first, and its segments ascend.
        return 1;
      },
      &code);
  return code;
}

// The CPU affinity would give too few: under an arbiter it lacks the cores that others hold now.
int mostCores() {
  const int grantable = static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)) - 1;
  return std::max(1, std::min(grantable, numberIn("WEFT_MAX_CORES", grantable)));
}

bool allowDescriptors(rlim_t count) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
  if (limit.rlim_max >= count) return true;
  limit.rlim_max = count;
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

}  // namespace

ServerProfile memcachedProfile(std::span<char*> arguments) {
  // The main thread only accepts connections and keeps the clock, so it stays a kernel thread.
  ServerProfile result{.adoptsMainThread = false,
                       .startsRuntimeWithFirstThread = true,
                       .yieldsForMutexesIn = programCode(),
                       .arguments = arguments};
  // These two are never freed: the server keeps pointers to its arguments, and its threads outlive
  // main().
  static auto* const adapted = new memcached::Adaptation(
      memcached::adapt({arguments.begin() + 1, arguments.end()}, mostCores()));
  static auto* const words = new std::vector<char*>{arguments[0]};
  if (!allowDescriptors(adapted->descriptors)) {
    std::fprintf(stderr,
                 "weft: no workers are added, and the runtime's descriptors come out of -c; "
                 "raise ulimit -Hn to %ld\n",
                 adapted->descriptors);
    return result;
  }
  for (auto& word : adapted->arguments) words->push_back(word.data());
  words->push_back(nullptr);
  result.renumbersDescriptors = adapted->keepsDefaultLimit;
  result.arguments = std::span(*words).first(words->size() - 1);
  return result;
}

}  // namespace weft::host
