#include "daemon/serve/grant_page.h"

#include "daemon/os/memory_file.h"

namespace weft::arbiter {

GrantPage::GrantPage(std::uint32_t entries)
    : file_(createMemoryFile("weft-arbiter", entries * sizeof(GrantEntry))) {
  void* page = ::mmap(nullptr, entries * sizeof(GrantEntry), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_POPULATE, file_.get(), 0);
  if (page == MAP_FAILED) support::throwErrno("cannot map a shared page");
  entries_ = {static_cast<GrantEntry*>(page), entries};
  // From here on, our mapping is the only way to write the page.
  if (!sealMemoryFile(file_, F_SEAL_FUTURE_WRITE)) {
    ::munmap(page, entries_.size_bytes());
    support::throwErrno("cannot seal a shared page");
  }
}

GrantPage::~GrantPage() { ::munmap(entries_.data(), entries_.size_bytes()); }

}  // namespace weft::arbiter
