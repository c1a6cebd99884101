// Whether the kernel is going to put a program's loader in secure mode, in which it ignores the
// paths in LD_PRELOAD. The rules are those of execve(2) and capabilities(7).
#pragma once

#include <string>
#include <string_view>

namespace weft::host {

// The cause and the remedy, if the calling thread would get secure mode by executing the binary at
// `path`. It is empty otherwise. A security module can ask for that mode too, which this cannot
// see.
std::string_view causeOfSecureMode(const std::string& path);

}  // namespace weft::host
