// Gives each user thread its own record of the Asio calls that it is in. Not for use by
// applications.
//
// Asio notes in thread-local storage which strands the present thread is running. A handler that
// waits would leave that note behind for the core's next user thread, which could then enter the
// strand at the same time. And it would not find the note itself after moving to another core.
//
// Asio has no option for this, but keeps all such notes in one class template, which is specialised
// here. Plain kernel threads go on using Asio's own storage, so on them this code agrees with code
// that was compiled without it.
#pragma once

#if defined(BOOST_ASIO_DETAIL_CALL_STACK_HPP)
#error \
    "Include <weft/asio.h> before any header of Asio or Beast, or compile with -include weft/asio.h"
#endif

#include <boost/asio/detail/tss_ptr.hpp>
#include <type_traits>

#include "weft/statistics.h"
#include "weft/thread_local.h"

namespace weft::detail {
#if defined(BOOST_ASIO_HAS_THREAD_KEYWORD_EXTENSION)
template <typename Note>
using AsioKernelThreadPointer = boost::asio::detail::keyword_tss_ptr<Note>;
#else
template <typename Note>
using AsioKernelThreadPointer = boost::asio::detail::posix_tss_ptr<Note>;
#endif
}  // namespace weft::detail

namespace boost::asio::detail {

// The constraint always holds. It is there to make this a specialisation.
template <typename Note>
  requires std::is_pointer_v<Note*>
class tss_ptr<Note> : public weft::detail::AsioKernelThreadPointer<Note> {
 public:
  operator Note*() const { return isOnUserThread() ? ofUserThread() : Base::operator Note*(); }

  void operator=(Note* note) {
    if (isOnUserThread()) {
      ofUserThread() = note;
    } else {
      Base::operator=(note);
    }
  }

 private:
  using Base = weft::detail::AsioKernelThreadPointer<Note>;

  static bool isOnUserThread() { return weft::currentCore() != weft::kNoCore; }

  static Note*& ofUserThread() {
    struct Innermost {
      Note* note;
    };
    // It is never destroyed, since handlers may run while the process exits.
    static const auto* const notes = new weft::ThreadLocal<Innermost>;
    return (*notes)->note;
  }
};

}  // namespace boost::asio::detail
