// Waiting for the first of several channels, deadlines and a stop.
#pragma once

#include <array>
#include <concepts>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "weft/channel.h"
#include "weft/deadline.h"
#include "weft/detail/select_cases.h"

namespace weft {

// Waits until one of `cases` is ready, carries out that one alone, and returns what its handler
// returns. The handler runs on the calling thread, with no lock held. Make the cases with the
// functions below, within the call itself, since they refer to their arguments.
//
// If several are ready, a stop comes first. Among the others the choice varies from call to call,
// so a busy channel starves neither another channel nor a deadline.
template <std::derived_from<detail::SelectCase>... Cases>
  requires(sizeof...(Cases) != 0)
auto select(Cases&&... cases) {
  static_assert((0 + ... + int{detail::kIsStopCase<Cases>}) <= 1,
                "select() takes at most one onStop()");
  using Result = std::common_type_t<decltype(cases.handle())...>;
  const std::array<detail::SelectCase*, sizeof...(Cases)> all{&cases...};
  return detail::handleCase<Result>(detail::select(all), cases...);
}

// Receives from `channel`. The handler takes a std::optional<Value>, which is empty if the channel
// is closed and empty. Such a channel is always ready.
template <typename Value, typename Handler>
detail::ReceiveCase<Value, Handler> onReceive(Channel<Value>& channel, Handler handler) {
  return {channel, std::move(handler)};
}

// Sends to `channel`. The handler takes a bool, which is false if the channel is closed. `value` is
// copied or moved only if it is sent.
template <typename Value, std::convertible_to<Value> Source, typename Handler>
detail::SendCase<Value, Source, Handler> onSend(Channel<Value>& channel, Source&& value,
                                                Handler handler) {
  return {channel, std::forward<Source>(value), std::move(handler)};
}

// Is ready from `deadline` on. The handler takes nothing. A duration of zero makes select() return
// without waiting, and is chosen only if no other case is ready.
template <typename Handler>
detail::DeadlineCase<Handler> onDeadline(Deadline deadline, Handler handler) {
  return {deadline, std::move(handler)};
}

// Is ready once a stop has been requested. The handler takes nothing.
template <typename Handler>
detail::StopCase<Handler> onStop(const std::stop_token& stop, Handler handler) {
  return {stop, std::move(handler)};
}

}  // namespace weft
