#pragma once

#include <atomic>
#include <future>
#include <mutex>
#include <random>

#include "load/checking_client.h"
#include "testbed/load_generator.h"

namespace weft::testbed {

// One of a LoadGenerator's threads, with its shard of the keys and connections. The generator owns
// it. The generator's caller makes the public calls, and the private ones that send load run on the
// thread itself.
class LoadThread {
 public:
  LoadThread(const std::vector<int>& ports, const Workload& workload, Shard shard,
             const Placement& placement);
  ~LoadThread();

  // Each returns once the thread is on its CPU, where it waits for release().
  void preparePreload();
  // The rates are those of all shards together.
  void prepareOpenLoop(LoadProfile profile);
  void prepareClosedLoop(Clock::duration duration);
  void release() { released_.set_value(); }

  bool done() const;
  void stopSending() { stopping_ = true; }
  // Throws when interrupted, and whatever the thread threw.
  void join();
  void takeInto(LoadResult& result);

 private:
  void launch(std::function<void()> load, double expectedReplies);
  void preload();
  void runOpenLoop(const LoadProfile& profile);
  void runClosedLoop(Clock::duration duration);
  void drainTo(std::size_t level);
  void publish();

  const Workload workload_;
  const Shard shard_;
  const Placement placement_;
  // These three belong to the thread while there is one.
  CheckingClient client_;
  std::mt19937_64 random_{std::random_device{}()};
  std::bernoulli_distribution isSet_;

  std::mutex mutex_;
  // Guarded by `mutex_`.
  LoadResult published_;
  std::promise<void> released_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> abandoned_ = false;
  // Last, because its destructor waits for the thread.
  std::future<void> thread_;
};

}  // namespace weft::testbed
