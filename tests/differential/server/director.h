// The thread that chooses the scenes and plays them.
#pragma once

#include <string>
#include <vector>

#include "scene.h"

namespace weft::differential {

// What the command line asks for. tests/differential/README.md explains the flags.
struct Script {
  // The arguments that it was made from.
  std::vector<std::string> words;
  Scenes scenes;
  unsigned long seed = 1;
  long rounds = 1;
  long skipped = 0;
  std::string until;
  bool isHosted = false;
  bool expectsHolding = false;
};

// Starts the other workers, plays the script, and stops all workers.
void direct(Script script, Worker& main);

}  // namespace weft::differential
