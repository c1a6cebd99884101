#pragma once

#include <string>

namespace weft::bench {

// One batch of one case, with the floors that were measured next to it.
struct Batch {
  std::string system;
  std::string caseName;
  double value = 0;
  double storeFloor = 0;
  double switchFloor = 0;
};

// The systems that are Weft: linked as libweft.a, and as libweft.so.
inline constexpr const char* kStaticWeft = "Weft";
inline constexpr const char* kSharedWeft = "Weft, shared";

// The numbers of other blocked threads in Figure 7.9. Up to 38 can keep their slots.
inline constexpr int kOtherThreads[] = {8, 16, 24, 38, 55};

inline std::string crowdedSignalName(int others, bool restless) {
  return (restless ? "signal-restless-" : "signal-quiet-") + std::to_string(others);
}

}  // namespace weft::bench
