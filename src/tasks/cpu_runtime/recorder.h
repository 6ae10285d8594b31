// Writes one run's trace and tensor dump. Any thread may add to them.
#pragma once

#include <uncuda/tasks/kernel.h>

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>

namespace uncuda::tasks::cpu {

class Recorder {
 public:
  using Clock = std::chrono::steady_clock;

  struct Call {
    std::uint64_t task;
    int func_id;
    int block;
    const char* core;
  };

  // Makes a new folder. Failures are Fatal, here and below.
  Recorder(bool traces, bool dumps);

  const std::string& folder() const {
    return folder_;
  }

  // Adds a call that ends now.
  void trace(const Call& call, Clock::time_point start);
  void dump(
      std::uint64_t task, int slot, const char* stage, const Tensor& tensor);
  void finish();

 private:
  struct Close {
    void operator()(std::FILE* file) const {
      std::fclose(file);
    }
  };
  using File = std::unique_ptr<std::FILE, Close>;

  File create(const std::string& name) const;
  void flush(const File& file) const;

  const Clock::time_point origin_ = Clock::now();
  std::string folder_;
  File trace_;
  File index_;
};

}  // namespace uncuda::tasks::cpu
