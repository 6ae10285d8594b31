#include "probe/runner.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <list>
#include <sstream>
#include <thread>

#include "probe/wire.h"

extern char** environ;  // NOLINT(readability-redundant-declaration)

namespace uncuda::probe {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostOutput = 4096;
constexpr std::size_t kMostMessages = 1 << 20;

// It is installed beside this library.
const std::string& program() {
  static const std::string path = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(&at), &library);
    return std::filesystem::absolute(library.dli_fname)
        .replace_filename("uncuda-probe")
        .string();
  }();
  return path;
}

// A pipe from the probe, of which the first `capacity` bytes are kept.
class Inbox {
 public:
  explicit Inbox(std::size_t capacity) : capacity_(capacity) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) {
      throw std::system_error(errno, std::generic_category(), "pipe");
    }
    // Above the descriptors that the probe is given.
    reader = fcntl(ends[0], F_DUPFD_CLOEXEC, kReportDescriptor + 1);
    writer = fcntl(ends[1], F_DUPFD_CLOEXEC, kReportDescriptor + 1);
    close(ends[0]);
    close(ends[1]);
    fcntl(reader, F_SETFL, O_NONBLOCK);
  }
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() {
    shut(reader);
    shut(writer);
  }

  static void shut(int& end) {
    if (end >= 0) {
      close(std::exchange(end, -1));
    }
  }

  // One read empties a pipe, and a flood cannot hold us here.
  void drain() {
    std::array<char, 1 << 16> block;
    const auto size = read(reader, block.data(), block.size());
    if (size > 0) {
      text.append(
          block.data(), std::min<std::size_t>(size, capacity_ - text.size()));
    } else if (size == 0) {
      shut(reader);
    }
  }

  int reader;
  int writer;
  std::string text;

 private:
  std::size_t capacity_;
};

std::vector<std::string> environment_of(const Job& job) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!job.environment.contains({*entry, std::strcspn(*entry, "=")})) {
      entries.emplace_back(*entry);
    }
  }
  for (const auto& [name, value] : job.environment) {
    if (value) {
      entries.push_back(name + "=" + *value);
    }
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(
      words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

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

class Process {
 public:
  explicit Process(const Job& job) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output.writer, 1);
    posix_spawn_file_actions_adddup2(&actions, output.writer, 2);
    posix_spawn_file_actions_adddup2(
        &actions, messages.writer, kReportDescriptor);
    // A group of its own, so that whatever it starts can be ended with it.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

    std::vector<std::string> words = job.command;
    words.insert(words.begin(), program());
    std::vector<std::string> variables = environment_of(job);
    start_error_ = posix_spawn(
        &pid_, words[0].c_str(), &actions, &attributes,
        pointers_to(words).data(), pointers_to(variables).data());
    is_running_ = start_error_ == 0;

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    Inbox::shut(output.writer);
    Inbox::shut(messages.writer);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // One that is stuck in a driver cannot even be killed, and is left behind.
  ~Process() {
    if (is_running_) {
      kill(-pid_, SIGKILL);
    }
    for (int tries = 0; tries < 200 && is_running(); ++tries) {
      std::this_thread::sleep_for(1ms);
    }
  }

  bool is_running() {
    if (is_running_ && waitpid(pid_, &status_, WNOHANG) != 0) {
      is_running_ = false;
      kill(-pid_, SIGKILL);
    }
    return is_running_;
  }

  Json result(double time_limit) {
    output.drain();
    messages.drain();
    Json result = decode(messages.text);
    std::string outcome = "finished";
    std::ostringstream detail;
    if (result.erase(kFinishedKey) == 1) {
      detail << "ran to its end";
    } else if (start_error_ != 0) {
      outcome = "not_started";
      detail << "could not start " << program() << ": "
             << std::strerror(start_error_);
    } else if (is_running_) {
      outcome = "timed_out";
      detail << "did not answer within " << time_limit << " s";
    } else if (WIFSIGNALED(status_)) {
      outcome = "crashed";
      detail << "crashed (" << strsignal(WTERMSIG(status_)) << ")";
    } else {
      outcome = "exited";
      detail << "ended its process with status " << WEXITSTATUS(status_);
    }
    result["process"] = {
        {"outcome", outcome},
        {"detail", detail.str()},
        {"output", output.text}};
    return result;
  }

  Inbox output{kMostOutput};
  Inbox messages{kMostMessages};

 private:
  pid_t pid_ = 0;
  int start_error_ = 0;
  int status_ = 0;
  bool is_running_ = false;
};

}  // namespace

Json Runner::run(const std::vector<Job>& jobs) const {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  std::list<Process> processes(jobs.begin(), jobs.end());
  while (true) {
    std::vector<pollfd> open;
    bool any_is_running = false;
    for (Process& process : processes) {
      if (process.is_running()) {
        any_is_running = true;
        for (Inbox* inbox : {&process.output, &process.messages}) {
          inbox->drain();
          open.push_back({inbox->reader, POLLIN, 0});
        }
      }
    }
    if (!any_is_running || std::chrono::steady_clock::now() > deadline) {
      break;
    }
    // Briefly: an exit shows on no pipe that a grandchild still holds.
    poll(open.data(), open.size(), 3);
    if (check_interruption) {
      check_interruption();
    }
  }
  Json results = Json::object();
  auto job = jobs.begin();
  for (Process& process : processes) {
    results[job++->name] = process.result(time_limit.count());
  }
  return results;
}

}  // namespace uncuda::probe
