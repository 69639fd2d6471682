#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace xla_doctor {

// Fills the next batches on another thread while the caller uses this one.
template <typename Batch>
class WorkAhead {
 public:
  // `fill` overwrites an earlier batch, and returns whether more may follow. If it throws, what it has left there is
  // still handed on.
  explicit WorkAhead(std::function<bool(Batch&)> fill) : fill_(std::move(fill)) {}
  WorkAhead(const WorkAhead&) = delete;
  WorkAhead& operator=(const WorkAhead&) = delete;

  ~WorkAhead() {
    change([&] { is_abandoned_ = true; });
    if (worker_.joinable()) worker_.join();
  }

  // Valid until the next call; null at the end. A failure is thrown after the batch that it cut short.
  const Batch* next() {
    // There is nothing to do while the first is filled, so a small input needs no thread.
    if (taken_ == 0 && fill_one()) worker_ = std::thread([this] { work(); });
    change([&] { released_ = taken_; });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return filled_ > taken_ || has_ended_; });
    if (filled_ > taken_) return &batches_[taken_++ % batches_.size()];
    if (failure_) std::rethrow_exception(failure_);
    return nullptr;
  }

 private:
  void change(auto action) {
    std::unique_lock lock(mutex_);
    action();
    lock.unlock();
    changed_.notify_all();
  }

  bool fill_one() {
    bool has_more = false;
    try {
      has_more = fill_(batches_[filled_ % batches_.size()]);
    } catch (...) {
      failure_ = std::current_exception();
    }
    change([&] {
      ++filled_;
      has_ended_ = !has_more;
    });
    return has_more;
  }

  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return filled_ - released_ < batches_.size() || is_abandoned_; });
    return !is_abandoned_;
  }

  void work() {
    while (wait_for_room() && fill_one()) {
    }
  }

  std::function<bool(Batch&)> fill_;
  // Waking an idle virtual CPU can take as long as a batch, so two would leave each thread waiting for the other.
  std::array<Batch, 4> batches_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t filled_ = 0;
  size_t taken_ = 0;
  size_t released_ = 0;
  bool has_ended_ = false;
  bool is_abandoned_ = false;
  std::exception_ptr failure_;
  std::thread worker_;
};

}  // namespace xla_doctor
