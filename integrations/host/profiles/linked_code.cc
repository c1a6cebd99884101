#include "host/profiles/linked_code.h"

#include <link.h>

#include <span>
#include <string_view>

namespace weft::host {
namespace {

// The tables of one loaded object that say which symbols it imports.
struct Imports {
  const char* names = nullptr;
  const ElfW(Sym) * symbols = nullptr;
  std::span<const ElfW(Rela)> forData;
  std::span<const ElfW(Rela)> forCalls;
};

Imports importsOf(const dl_phdr_info& object, const ElfW(Dyn) * entries) {
  const auto valueOf = [&](long tag) -> ElfW(Addr) {
    for (const auto* entry = entries; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_ptr;
    }
    return 0;
  };
  // The loader has relocated these entries, unless they are read-only.
  const auto addressOf = [&](long tag) {
    const ElfW(Addr) value = valueOf(tag);
    return value < object.dlpi_addr ? value + object.dlpi_addr : value;
  };
  const auto relocations = [&](long tag, long sizeTag) {
    return std::span(reinterpret_cast<const ElfW(Rela)*>(addressOf(tag)),
                     valueOf(sizeTag) / sizeof(ElfW(Rela)));
  };
  return {reinterpret_cast<const char*>(addressOf(DT_STRTAB)),
          reinterpret_cast<const ElfW(Sym)*>(addressOf(DT_SYMTAB)), relocations(DT_RELA, DT_RELASZ),
          relocations(DT_JMPREL, DT_PLTRELSZ)};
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
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_DYNAMIC || isExempt(object->dlpi_name)) continue;
          const auto* entries =
              reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + segment.p_vaddr);
          found = obstacleIn(importsOf(*object, entries));
        }
        return found != nullptr ? 1 : 0;
      },
      static_cast<void*>(&obstacle));
  return obstacle;
}

}  // namespace weft::host
