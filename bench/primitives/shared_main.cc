// weft-primitives-shared CASE CPU_A CPU_B MILLISECONDS: takes one batch of `weft-bench primitives`
// with libweft.so. It prints the case's figure, F and S, or nothing if F changed meanwhile.

#include <cstdio>
#include <exception>
#include <string>

#include "weft_batches.h"

int main(int argc, char** argv) {
  if (argc != 5) {
    std::fputs("usage: weft-primitives-shared CASE CPU_A CPU_B MILLISECONDS\n", stderr);
    return 2;
  }
  try {
    const weft::peers::Run run{argv[1], std::stoi(argv[2]), std::stoi(argv[3]),
                               std::chrono::milliseconds(std::stoi(argv[4]))};
    if (const auto batch = weft::bench::takeWeftBatch(run)) {
      std::printf("%f %f %f\n", batch->value, batch->storeFloor, batch->switchFloor);
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-primitives-shared: %s\n", error.what());
    return 1;
  }
}
