#include "host/profiles/linked_code.h"

#include <link.h>

#include <span>
#include <string_view>

#include "host/profiles/dynamic_section.h"

namespace weft::host {
namespace {

// The tables of one loaded object that say which symbols it imports.
struct Imports {
  const char* names = nullptr;
  const ElfW(Sym) * symbols = nullptr;
  std::span<const ElfW(Rela)> forData;
  std::span<const ElfW(Rela)> forCalls;
};

Imports importsOf(const DynamicSection& section) {
  const auto relocations = [&](long tag, long sizeTag) {
    return std::span(section.table<ElfW(Rela)>(tag), section.valueOf(sizeTag) / sizeof(ElfW(Rela)));
  };
  return {section.table<char>(DT_STRTAB), section.table<ElfW(Sym)>(DT_SYMTAB),
          relocations(DT_RELA, DT_RELASZ), relocations(DT_JMPREL, DT_PLTRELSZ)};
}

const char* obstacleIn(const Imports& imports) {
  for (const auto& relocations : {imports.forData, imports.forCalls}) {
    for (const auto& relocation : relocations) {
      const auto index = ELF64_R_SYM(relocation.r_info);
      if (index == STN_UNDEF) continue;
      const std::string_view name = imports.names + imports.symbols[index].st_name;
      if (name == "__rseq_offset" || name == "__rseq_abi") return kUsesRseq;
      if (name.starts_with("io_uring_queue_init")) return kUsesIoUring;
    }
  }
  return nullptr;
}

bool isExempt(std::string_view path) {
  const auto name = path.substr(path.rfind('/') + 1);
  return name.starts_with("libc.so") || name.starts_with("ld-linux") ||
         name.starts_with("liburing") || name.starts_with("libweft");
}

}  // namespace

const char* obstacleInLinkedCode() {
  const char* obstacle = nullptr;
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* result) {
        auto& found = *static_cast<const char**>(result);
        if (!isExempt(object->dlpi_name)) found = obstacleIn(importsOf(DynamicSection(*object)));
        return found != nullptr ? 1 : 0;
      },
      static_cast<void*>(&obstacle));
  return obstacle;
}

}  // namespace weft::host
