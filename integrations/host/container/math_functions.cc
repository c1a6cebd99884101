// The three functions of libm that the runtime uses for its averages. An image that has only the
// libraries of its own program may lack libm, and glibc's static one cannot be part of a shared
// library. The arguments are always finite.

#include <algorithm>
#include <cmath>
#include <numbers>

extern "C" {

// This file is compiled so that the built-in function is one instruction.
double sqrt(double value) noexcept { return __builtin_sqrt(value); }

long long llround(double value) noexcept {
  const auto whole = static_cast<long long>(value);
  return whole + static_cast<long long>(2 * (value - static_cast<double>(whole)));
}

// It takes out a power of two, which leaves so little that the series soon converges.
double exp(double value) noexcept {
  // Beyond these bounds, the result is 0 or infinite.
  value = std::clamp(value, -800.0, 800.0);
  const auto twos = static_cast<int>(value * std::numbers::log2e);
  const double rest = value - twos * std::numbers::ln2;
  double sum = 1;
  for (int term = 18; term > 0; --term) sum = 1 + sum * rest / term;
  return std::ldexp(sum, twos);
}

}  // extern "C"
