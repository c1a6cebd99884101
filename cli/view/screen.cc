#include "view/screen.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

namespace weft::cli {
namespace {

constexpr short kAlertColours = 1;

int attributesOf(Line::Tone tone) {
  if (tone == Line::Tone::kAlert && ::has_colors()) return ::COLOR_PAIR(kAlertColours);
  return static_cast<int>(tone == Line::Tone::kPlain ? A_NORMAL : A_BOLD);
}

// All but the last, which names the keys.
int rowsToFill() { return std::max(LINES - 1, 1); }

}  // namespace

std::unique_ptr<Screen> Screen::open() {
  SCREEN* const terminal = ::isatty(STDOUT_FILENO) ? ::newterm(nullptr, stdout, stdin) : nullptr;
  if (terminal == nullptr) return nullptr;
  std::unique_ptr<Screen> result(new Screen(terminal));
  return ::tigetstr("cup") != nullptr ? std::move(result) : nullptr;
}

Screen::Screen(screen* terminal) : terminal_(terminal) {
  ::cbreak();
  ::noecho();
  ::nodelay(stdscr, true);
  ::keypad(stdscr, true);
  ::set_escdelay(50);
  ::curs_set(0);
  if (::has_colors() && ::start_color() == OK) {
    ::init_pair(kAlertColours, COLOR_RED, ::use_default_colors() == OK ? -1 : COLOR_BLACK);
  }
}

Screen::~Screen() {
  ::endwin();
  ::delscreen(terminal_);
}

std::size_t Screen::width() const { return COLS; }

void Screen::show(const Lines& lines) {
  const int count = static_cast<int>(lines.size());
  top_ = std::clamp(top_, 0, std::max(count - rowsToFill(), 0));
  const int end = std::min(top_ + rowsToFill(), count);
  ::erase();
  for (int index = top_; index < end; ++index) {
    ::attrset(attributesOf(lines[index].tone));
    ::mvaddnstr(index - top_, 0, lines[index].text.c_str(), COLS);
  }
  std::string keys = "q quits";
  if (end - top_ < count) {
    keys += ", arrows scroll: " + std::to_string(top_ + 1) + "-" + std::to_string(end) + " of " +
            std::to_string(count);
  }
  ::attrset(A_REVERSE);
  ::mvaddnstr(rowsToFill(), 0, keys.c_str(), COLS);
  ::refresh();
}

Screen::Event Screen::wait(std::chrono::milliseconds timeout) {
  // Input that is no terminal would always be ready.
  const bool hasKeyboard = ::isatty(STDIN_FILENO) != 0;
  pollfd entries[] = {{.fd = STDOUT_FILENO},
                      {.fd = hasKeyboard ? STDIN_FILENO : -1, .events = POLLIN}};
  ::poll(entries, std::size(entries), static_cast<int>(timeout.count()));
  if (((entries[0].revents | entries[1].revents) & ~POLLIN) != 0) return Event::kQuit;

  // Bounded, because such input may also be endless.
  constexpr int kMostKeys = 64;
  Event event = Event::kNone;
  for (int count = 0, key = 0; count < kMostKeys && (key = ::getch()) != ERR; ++count) {
    event = std::max(event, press(key));
  }
  return event;
}

Screen::Event Screen::press(int key) {
  constexpr int kControlL = '\f';
  if (key == 'q' || key == 'Q') return Event::kQuit;
  if (key == KEY_UP || key == 'k') --top_;
  if (key == KEY_DOWN || key == 'j') ++top_;
  if (key == KEY_PPAGE) top_ -= rowsToFill();
  if (key == KEY_NPAGE || key == ' ') top_ += rowsToFill();
  if (key == KEY_HOME) top_ = 0;
  if (key == KEY_END) top_ = std::numeric_limits<int>::max() / 2;
  if (key == kControlL) ::clearok(curscr, true);
  return Event::kRedraw;
}

}  // namespace weft::cli
