// How the functions of weft/c.h report failures.
#pragma once

#include <cerrno>
#include <new>
#include <stdexcept>

namespace weft::detail {

// Keeps `message` for the caller's weft_last_error(), and returns `number`.
int fail(int number, const char* message) noexcept;

// Turns what `call` throws into an errno value; `misuse` stands for a plain std::logic_error.
template <typename Call>
int guarded(Call call, int misuse = EINVAL) noexcept {
  try {
    return call();
  } catch (const std::invalid_argument& error) {
    return fail(EINVAL, error.what());
  } catch (const std::logic_error& error) {
    return fail(misuse, error.what());
  } catch (const std::bad_alloc&) {
    return fail(ENOMEM, "out of memory");
  } catch (const std::exception& error) {
    return fail(EIO, error.what());
  }
}

}  // namespace weft::detail
