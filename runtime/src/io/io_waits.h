// The life of an IoState, and steps I2 and I3.
#pragma once

#include <stop_token>
#include <system_error>

#include "io/io_state.h"
#include "io/transfer.h"

namespace weft::detail {

// Throws std::bad_alloc.
IoState& takeIoState(int fd, IoState::Kind kind);

// Disarms the descriptor, which the caller then closes. May wait.
void returnIoState(IoState& state) noexcept;

// Makes the call, perhaps together with those of the other threads on the caller's core.
long transferInBatch(const Transfer& transfer);

enum class Awaited { kInput, kRoom };

// Waits until `state.edges` may have left `seen`.
std::error_code awaitEdge(IoState& state, Awaited awaited, std::uint64_t seen, Deadline deadline,
                          const std::stop_token& stop);

}  // namespace weft::detail
