#pragma once

#include <chrono>
#include <memory>

#include "view/lines.h"

struct screen;

namespace weft::cli {

// The whole terminal, through ncurses. The destructor puts the terminal back as it was. `weft top`
// owns it, and calls it from its one thread.
class Screen {
 public:
  // Null unless standard output is a terminal whose cursor can be moved.
  static std::unique_ptr<Screen> open();

  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  std::size_t width() const;

  // Shows the part of `lines` that has been scrolled to, above a line that names the keys.
  void show(const Lines& lines);

  enum class Event { kNone, kRedraw, kQuit };
  // Waits for a key, a new size or a signal.
  Event wait(std::chrono::milliseconds timeout);

 private:
  explicit Screen(screen* terminal);
  Event press(int key);

  screen* terminal_;
  // The first line shown. show() brings it within bounds.
  int top_ = 0;
};

}  // namespace weft::cli
