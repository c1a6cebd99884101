#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "resp.h"

namespace store {

// The keys and their values. The primary and each backup own one. Any number of threads may use it
// at once.
template <typename Mutex>
class Table {
 public:
  // About how much memory a record takes, and all of them.
  static std::size_t bytesOf(const std::string& key, const std::string& value) {
    constexpr std::size_t kOverhead = 128;
    return key.size() + value.size() + kOverhead;
  }
  std::size_t bytes() const { return bytes_; }

  // Carries out a GET, SET or DEL, and fills in its reply. A SET moves the key and the value
  // out of the request.
  void apply(Request& request) {
    auto& words = request.words;
    if (request.command == Command::kGet) {
      request.reply = get(words[1]);
    } else if (request.command == Command::kSet) {
      set(std::move(words[1]), std::move(words[2]));
      request.reply = kOk;
    } else if (request.command == Command::kDel) {
      std::size_t erased = 0;
      for (const std::string& key : std::span(words).subspan(1)) erased += erase(key);
      request.reply = integerReply(erased);
    }
  }

 private:
  // The same as std::hash. If a map uses std::hash itself and has up to 20 strings, libstdc++
  // compares them one by one instead of hashing.
  struct Hash {
    std::size_t operator()(const std::string& key) const { return std::hash<std::string>()(key); }
  };

  // A part of the table with a lock of its own. There are many, so that threads seldom want the
  // same lock, and so that growing one map never keeps a core for long.
  struct alignas(64) Shard {
    Mutex mutex;
    std::unordered_map<std::string, std::string, Hash> records;
  };

  Shard& shardOf(const std::string& key) { return shards_[Hash()(key) % shards_.size()]; }

  std::string get(const std::string& key) {
    Shard& shard = shardOf(key);
    const std::lock_guard lock(shard.mutex);
    const auto record = shard.records.find(key);
    return record == shard.records.end() ? std::string(kNil) : stringReply(record->second);
  }

  void set(std::string key, std::string value) {
    Shard& shard = shardOf(key);
    const std::lock_guard lock(shard.mutex);
    const auto [record, isNew] = shard.records.try_emplace(std::move(key));
    bytes_ += isNew ? bytesOf(record->first, value) : value.size() - record->second.size();
    record->second.swap(value);
  }

  bool erase(const std::string& key) {
    Shard& shard = shardOf(key);
    const std::lock_guard lock(shard.mutex);
    const auto record = shard.records.extract(key);
    if (record) bytes_ -= bytesOf(key, record.mapped());
    return !record.empty();
  }

  std::vector<Shard> shards_ = std::vector<Shard>(256);
  std::atomic<std::size_t> bytes_{0};
};

}  // namespace store
