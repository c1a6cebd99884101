// The life of an IoState, and step I3.
#pragma once

#include <stop_token>
#include <system_error>

#include "io/io_state.h"

namespace weft::detail {

// Throws std::bad_alloc.
IoState& takeIoState(int fd, IoState::Kind kind);

// Disarms the descriptor, which the caller then closes. May wait.
void returnIoState(IoState& state) noexcept;

// Waits until `state.edges` may have left `seen`.
std::error_code awaitEdge(IoState& state, std::uint64_t seen, Deadline deadline,
                          const std::stop_token& stop);

}  // namespace weft::detail
