#include "testbed/load_generator.h"

#include <algorithm>
#include <stdexcept>

#include "load/load_thread.h"

namespace weft::testbed {

void LoadResult::add(const LoadResult& other) {
  latenciesUs.insert(latenciesUs.end(), other.latenciesUs.begin(), other.latenciesUs.end());
  wrong += other.wrong;
  missing += other.missing;
  if (firstProblem.empty()) firstProblem = other.firstProblem;
}

const LoadResult& LoadResult::requireCorrect() const {
  if (wrong + missing == 0) return *this;
  throw std::runtime_error(std::to_string(wrong) + " replies were wrong and " +
                           std::to_string(missing) + " missing; first " + firstProblem);
}

LoadGenerator::LoadGenerator(const std::vector<int>& ports, const Workload& workload,
                             const support::CpuList& cpus, int realTimePriority) {
  const auto most = std::min(workload.connections, workload.keys);
  const auto count = std::clamp<std::uint32_t>(cpus.size(), 1, std::max(most, 1U));
  for (std::uint32_t index = 0; index < count; ++index) {
    const Placement placement{cpus.empty() ? -1 : cpus[index], realTimePriority};
    threads_.push_back(
        std::make_unique<LoadThread>(ports, workload, Shard{index, count}, placement));
  }
}

LoadGenerator::~LoadGenerator() = default;

void LoadGenerator::startAll(const std::function<void(LoadThread&)>& prepare) {
  for (const auto& thread : threads_) prepare(*thread);
  // The first thread goes last. It shares the caller's CPU at a higher priority, and would keep the
  // caller from releasing the rest.
  for (auto thread = threads_.rbegin(); thread != threads_.rend(); ++thread) (*thread)->release();
}

void LoadGenerator::preload() {
  startAll(&LoadThread::preparePreload);
  const auto result = finish();
  if (result.wrong + result.missing > 0) {
    throw std::runtime_error("cannot store the keys: " + result.firstProblem);
  }
}

void LoadGenerator::start(const LoadProfile& profile) {
  startAll([&](LoadThread& thread) { thread.prepareOpenLoop(profile); });
}

LoadResult LoadGenerator::runClosedLoop(Clock::duration duration) {
  startAll([&](LoadThread& thread) { thread.prepareClosedLoop(duration); });
  return finish();
}

bool LoadGenerator::done() const { return std::ranges::all_of(threads_, &LoadThread::done); }

LoadResult LoadGenerator::take() {
  LoadResult result;
  for (const auto& thread : threads_) thread->takeInto(result);
  return result;
}

LoadResult LoadGenerator::finish() {
  for (const auto& thread : threads_) thread->join();
  return take();
}

LoadResult LoadGenerator::stop() {
  for (const auto& thread : threads_) thread->stopSending();
  return finish();
}

}  // namespace weft::testbed
