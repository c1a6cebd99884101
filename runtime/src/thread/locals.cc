// A thread's values are in a vector, in the order in which they were made. While they are few, a
// lookup scans that. When they become many, and each time that their number has doubled, a *sweep*
// destroys those whose ThreadLocal is gone, and makes an index of the rest if it is worth one.

#include "thread/locals.h"

#include <algorithm>
#include <memory>
#include <new>
#include <unordered_map>
#include <utility>

#include "thread/local_keys.h"

namespace weft::detail {

// It belongs to one thread's record, and only that thread uses it.
struct LocalIndex {
  // From a key to its place in Thread::locals.
  std::unordered_map<std::uint64_t, std::size_t> places;
  // The number of values at which the next sweep is due.
  std::size_t sweepAt = 0;
};

namespace {

constexpr std::size_t kMany = 32;

// Stands in place of the key of a value that has been removed.
constexpr std::uint64_t kRemoved = 0;

Local* find(Thread& self, std::uint64_t key) {
  if (self.localIndex != nullptr) {
    const auto found = self.localIndex->places.find(key);
    return found != self.localIndex->places.end() ? &self.locals[found->second] : nullptr;
  }
  for (Local& local : self.locals) {
    if (local.key == key) return &local;
  }
  return nullptr;
}

void add(Thread& self, const Local& local) {
  self.locals.push_back(local);
  try {
    if (self.localIndex != nullptr) self.localIndex->places[local.key] = self.locals.size() - 1;
  } catch (const std::bad_alloc&) {
    self.locals.pop_back();
    throw;
  }
}

// Entries keep their places, so one in the middle stays as a gap until the next sweep.
void remove(Thread& self, Local& local) {
  if (self.localIndex != nullptr) self.localIndex->places.erase(local.key);
  local = {kRemoved, nullptr, nullptr};
  while (!self.locals.empty() && self.locals.back().key == kRemoved) self.locals.pop_back();
  if (self.locals.empty()) delete std::exchange(self.localIndex, nullptr);
}

void destroy(const Local& local) {
  if (local.value != nullptr && local.destroy != nullptr) local.destroy(local.value);
}

// The newest value stays in any case, because the caller is about to use it.
void sweep(Thread& self) {
  std::vector<Local> kept;
  std::vector<Local> unused;
  std::unique_ptr<LocalIndex> index;
  try {
    for (const Local& local : self.locals) {
      const bool isUnused =
          local.key == kRemoved || (&local != &self.locals.back() && isRetiredKey(local.key));
      (isUnused ? unused : kept).push_back(local);
    }
    if (kept.size() > kMany / 2) {
      index = std::make_unique<LocalIndex>();
      index->sweepAt = 2 * kept.size();
      for (std::size_t place = 0; place < kept.size(); ++place) {
        index->places[kept[place].key] = place;
      }
    }
  } catch (const std::bad_alloc&) {
    // Nothing has changed yet, and the next new value brings another try.
    return;
  }
  self.locals = std::move(kept);
  delete std::exchange(self.localIndex, index.release());
  // This comes last, because a destructor may use other locals.
  std::for_each(unused.rbegin(), unused.rend(), destroy);
}

}  // namespace

void* localOf(Thread& self, std::uint64_t key) noexcept {
  const Local* local = find(self, key);
  return local != nullptr ? local->value : nullptr;
}

void setLocal(Thread& self, const Local& local) {
  Local* const existing = find(self, local.key);
  if (existing != nullptr && local.value != nullptr) {
    *existing = local;
  } else if (existing != nullptr) {
    remove(self, *existing);
  } else if (local.value != nullptr) {
    add(self, local);
    if (self.locals.size() >= (self.localIndex != nullptr ? self.localIndex->sweepAt : kMany)) {
      sweep(self);
    }
  }
}

// A destructor may use other locals, and so add new ones.
void destroyLocals(Thread& self) {
  while (!self.locals.empty()) {
    const Local local = self.locals.back();
    remove(self, self.locals.back());
    destroy(local);
  }
}

}  // namespace weft::detail
