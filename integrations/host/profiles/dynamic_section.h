#pragma once

#include <link.h>

#include <span>

namespace weft::host {

// The dynamic section of a loaded object, which says where its symbols and relocations are. This is
// a view that any thread may use while the object stays loaded.
class DynamicSection {
 public:
  explicit DynamicSection(const dl_phdr_info& object) : base_(object.dlpi_addr) {
    for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      if (segment.p_type != PT_DYNAMIC) continue;
      entries_ = reinterpret_cast<const ElfW(Dyn)*>(base_ + segment.p_vaddr);
    }
  }

  // 0 if there is no such entry.
  ElfW(Addr) valueOf(long tag) const {
    for (const auto* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_ptr;
    }
    return 0;
  }

  // What an entry points to, or null if there is no such entry.
  template <typename Element>
  const Element* table(long tag) const {
    const ElfW(Addr) value = valueOf(tag);
    // The loader has relocated the entry, unless it is read-only.
    return reinterpret_cast<const Element*>(value != 0 && value < base_ ? value + base_ : value);
  }

 private:
  ElfW(Addr) base_;
  const ElfW(Dyn) * entries_ = nullptr;
};

}  // namespace weft::host
