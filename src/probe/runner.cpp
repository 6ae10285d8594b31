#include "probe/runner.h"

#include <list>
#include <sstream>
#include <thread>

#include "probe/wire.h"

namespace uncuda::probe {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostOutput = 4096;
constexpr std::size_t kMostMessages = 1 << 20;

Json decode(const std::string& messages) {
  Json result = Json::object();
  std::istringstream stream(messages);
  std::string pointer;
  std::string value;
  while (std::getline(stream, pointer, '\0') &&
         std::getline(stream, value, '\0') && !stream.eof()) {
    if (!pointer.starts_with('/') || value.empty()) {
      break;
    }
    try {
      result[Json::json_pointer(pointer)] =
          value[0] == 's' ? Json(value.substr(1)) : Json::parse(&value[1]);
    } catch (const Json::exception&) {
      // A library has written to the descriptor.
      break;
    }
  }
  return result;
}

// Of what a probe sends, only the first `capacity` bytes are kept.
void keep(std::string& kept, const std::string& more, std::size_t capacity) {
  kept.append(more, 0, capacity - kept.size());
}

class RunningJob {
 public:
  RunningJob(const std::string& program, const Job& job) {
    Names words{program, kChildOption};
    words.insert(words.end(), job.command.begin(), job.command.end());
    try {
      process_.emplace(words, job.environment);
    } catch (const std::runtime_error& error) {
      start_error_ = "could not start " + program + ": " + error.what();
    }
  }

  // Takes in what has arrived, and returns whether more may come.
  bool poll() {
    if (!process_ || ending_) {
      return false;
    }
    ending_ = process_->ending();
    keep(output_, process_->read_output(), kMostOutput);
    keep(messages_, process_->read_report(), kMostMessages);
    return !ending_;
  }

  Json result(double time_limit) const {
    Json result = decode(messages_);
    std::string outcome = "finished";
    std::ostringstream detail;
    if (result.erase(kFinishedKey) == 1) {
      detail << "ran to its end";
    } else if (!process_) {
      outcome = "not_started";
      detail << start_error_;
    } else if (!ending_) {
      outcome = "timed_out";
      detail << "did not answer within " << time_limit << " s";
    } else if (ending_->has_crashed) {
      outcome = "crashed";
      detail << "crashed (" << ending_->how << ")";
    } else {
      outcome = "exited";
      detail << "ended its process with status " << ending_->how;
    }
    result["process"] = {
        {"outcome", outcome}, {"detail", detail.str()}, {"output", output_}};
    return result;
  }

 private:
  std::optional<platform::Process> process_;
  std::optional<platform::Ending> ending_;
  std::string start_error_;
  std::string output_;
  std::string messages_;
};

}  // namespace

std::string installed_program() {
  static const std::string path = [] {
    static const char kInThisLibrary = 0;
    const platform::Path folder =
        std::filesystem::absolute(
            platform::to_path(platform::file_at(&kInThisLibrary)))
            .parent_path();
    const std::string name = platform::program_file("uncuda-doctor");
    // On Windows this code is part of Python's module, which is above lib.
    const std::string below = platform::to_utf8(folder / "lib" / name);
    return platform::is_present(below) ? below
                                       : platform::to_utf8(folder / name);
  }();
  return path;
}

Json Runner::run(const std::vector<Job>& jobs) const {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  std::list<RunningJob> started;
  for (const Job& job : jobs) {
    started.emplace_back(program, job);
  }
  while (true) {
    bool any_is_running = false;
    for (RunningJob& job : started) {
      any_is_running = job.poll() || any_is_running;
    }
    if (!any_is_running || std::chrono::steady_clock::now() > deadline) {
      break;
    }
    std::this_thread::sleep_for(2ms);
    if (check_interruption) {
      check_interruption();
    }
  }
  Json results = Json::object();
  auto job = jobs.begin();
  for (const RunningJob& running : started) {
    results[job++->name] = running.result(time_limit.count());
  }
  return results;
}

}  // namespace uncuda::probe
