// Finds functions in the symbol tables of the loaded objects.
//
// Before glibc 2.34, dlsym() cannot do that for a wrapper. It is in libdl, which an image may lack.
// And it calls calloc(), so it would never return to an allocator such as jemalloc that calls a
// wrapper while it sets itself up.

#include "host/container/symbol_lookup.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "host/profiles/dynamic_section.h"

namespace weft::host {
namespace {

// Calls `visit` for each loaded object in the loader's order, until it returns true.
template <typename Visit>
void visitObjects(Visit visit) {
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* function) {
        return (*static_cast<Visit*>(function))(*object) ? 1 : 0;
      },
      &visit);
}

bool contains(const dl_phdr_info& object, const void* address) {
  const auto offset = reinterpret_cast<std::uintptr_t>(address) - object.dlpi_addr;
  return std::ranges::any_of(std::span(object.dlpi_phdr, object.dlpi_phnum), [&](auto& segment) {
    return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
  });
}

// The indexes of an object's symbols, from `first` to before `end`.
struct Candidates {
  std::uint32_t first = 0;
  std::uint32_t end = 0;
};

// A table of DT_GNU_HASH has four numbers, a Bloom filter, each bucket's first symbol, and a word
// for each symbol from the first hashed one on. That word is odd for a bucket's last symbol.
Candidates bucketOf(std::string_view name, const std::uint32_t* table) {
  std::uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = 33 * hash + letter;
  const std::uint32_t bucketCount = table[0];
  const std::uint32_t firstHashed = table[1];
  const std::uint32_t* const buckets = table + 4 + std::size_t{2} * table[2];
  const std::uint32_t first = bucketCount != 0 ? buckets[hash % bucketCount] : 0;
  if (first == 0) return {};
  std::uint32_t last = first;
  while (buckets[bucketCount + last - firstHashed] % 2 == 0) ++last;
  return {first, last + 1};
}

Candidates candidatesFor(const char* name, const DynamicSection& section) {
  if (const auto* table = section.table<std::uint32_t>(DT_GNU_HASH)) return bucketOf(name, table);
  // The older kind of table has the number of symbols as its second word.
  const auto* const table = section.table<std::uint32_t>(DT_HASH);
  return {0, table != nullptr ? table[1] : 0};
}

void* findIn(const dl_phdr_info& object, const char* name) {
  constexpr ElfW(Versym) kIsNotDefault = 0x8000;
  const DynamicSection section(object);
  const auto [first, end] = candidatesFor(name, section);
  if (first == end) return nullptr;
  const auto* const symbols = section.table<ElfW(Sym)>(DT_SYMTAB);
  const auto* const names = section.table<char>(DT_STRTAB);
  const auto* const versions = section.table<ElfW(Versym)>(DT_VERSYM);
  for (std::uint32_t index = first; index < end; ++index) {
    const ElfW(Sym)& symbol = symbols[index];
    if (symbol.st_shndx == SHN_UNDEF || std::strcmp(names + symbol.st_name, name) != 0 ||
        (versions != nullptr && (versions[index] & kIsNotDefault) != 0)) {
      continue;
    }
    void* const address = reinterpret_cast<void*>(object.dlpi_addr + symbol.st_value);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return address;
    return reinterpret_cast<void* (*)(unsigned long)>(address)(::getauxval(AT_HWCAP));
  }
  return nullptr;
}

}  // namespace

void* findInLaterObjects(const char* name) {
  void* found = nullptr;
  bool isLater = false;
  visitObjects([&](const dl_phdr_info& object) {
    if (isLater) found = findIn(object, name);
    isLater = isLater || contains(object, reinterpret_cast<void*>(&findIn));
    return found != nullptr;
  });
  return found;
}

}  // namespace weft::host

// It tells only the object, and not the symbol.
extern "C" int dladdr(const void* address, Dl_info* result) noexcept {
  *result = {};
  weft::host::visitObjects([&](const dl_phdr_info& object) {
    if (!weft::host::contains(object, address)) return false;
    *result = {.dli_fname = object.dlpi_name,
               .dli_fbase = reinterpret_cast<void*>(object.dlpi_addr)};
    return true;
  });
  return result->dli_fname != nullptr ? 1 : 0;
}

#if __GLIBC_PREREQ(2, 35)
// It fills in only what the unwinder reads.
extern "C" int _dl_find_object(void* address, dl_find_object* result) noexcept {
  *result = {};
  weft::host::visitObjects([&](const dl_phdr_info& object) {
    if (!weft::host::contains(object, address)) return false;
    for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      if (segment.p_type != PT_GNU_EH_FRAME) continue;
      result->dlfo_eh_frame = reinterpret_cast<void*>(object.dlpi_addr + segment.p_vaddr);
    }
    return true;
  });
  return result->dlfo_eh_frame != nullptr ? 0 : -1;
}
#endif
