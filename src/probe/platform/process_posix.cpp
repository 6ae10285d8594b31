#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <thread>
#include <utility>

#include "probe/platform/posix.h"
#include "probe/platform/system.h"

namespace uncuda::probe::platform {
namespace {

class Pipe {
 public:
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) {
      throw std::runtime_error(std::strerror(errno));
    }
    // Above the descriptors that the child is given.
    reader_ = fcntl(ends[0], F_DUPFD_CLOEXEC, kReportDescriptor + 1);
    writer_ = fcntl(ends[1], F_DUPFD_CLOEXEC, kReportDescriptor + 1);
    close(ends[0]);
    close(ends[1]);
    fcntl(reader_, F_SETFL, O_NONBLOCK);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    close(reader_);
    close_writer();
  }

  int writer() const {
    return writer_;
  }

  void close_writer() {
    if (writer_ >= 0) {
      close(std::exchange(writer_, -1));
    }
  }

  // One read empties a pipe, and a flood cannot hold us here.
  std::string drain() const {
    std::array<char, 1 << 16> block;
    const auto size = read(reader_, block.data(), block.size());
    return size > 0 ? std::string(block.data(), size) : "";
  }

 private:
  int reader_;
  int writer_;
};

Names changed_environment(const VariableChanges& changes) {
  Names entries;
  for (char** entry = environment(); *entry != nullptr; ++entry) {
    if (!changes.contains({*entry, std::strcspn(*entry, "=")})) {
      entries.emplace_back(*entry);
    }
  }
  for (const auto& [name, value] : changes) {
    if (value) {
      entries.push_back(name + "=" + *value);
    }
  }
  return entries;
}

std::vector<char*> pointers_to(Names& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(
      words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

}  // namespace

struct Process::State {
  Pipe output;
  Pipe report;
  pid_t pid = 0;
  std::optional<int> status;

  bool has_ended() {
    if (int found = 0; !status && waitpid(pid, &found, WNOHANG) != 0) {
      status = found;
      kill(-pid, SIGKILL);
    }
    return status.has_value();
  }
};

Process::Process(const Names& command, const VariableChanges& changes)
    : state_(std::make_unique<State>()) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, state_->output.writer(), 1);
  posix_spawn_file_actions_adddup2(&actions, state_->output.writer(), 2);
  posix_spawn_file_actions_adddup2(
      &actions, state_->report.writer(), kReportDescriptor);
  // A group of its own, so that whatever it starts can be ended with it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  Names words = command;
  Names variables = changed_environment(changes);
  const int error = posix_spawn(
      &state_->pid, words[0].c_str(), &actions, &attributes,
      pointers_to(words).data(), pointers_to(variables).data());

  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  state_->output.close_writer();
  state_->report.close_writer();
  if (error != 0) {
    throw std::runtime_error(std::strerror(error));
  }
}

// One that is stuck in a driver cannot even be killed, and is left behind.
Process::~Process() {
  if (!state_->status) {
    kill(-state_->pid, SIGKILL);
  }
  for (int tries = 0; tries < 200 && !state_->has_ended(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::optional<Ending> Process::ending() {
  if (!state_->has_ended()) {
    return std::nullopt;
  }
  int status = state_->status.value_or(0);
  return WIFSIGNALED(status)
             ? Ending{true, strsignal(WTERMSIG(status))}
             : Ending{false, std::to_string(WEXITSTATUS(status))};
}

std::string Process::read_output() {
  return state_->output.drain();
}

std::string Process::read_report() {
  return state_->report.drain();
}

bool become_child() {
  if (fcntl(kReportDescriptor, F_SETFD, FD_CLOEXEC) != 0) {
    return false;
  }
  end_with_parent();
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  return true;
}

void send_report(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = write(kReportDescriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      end_at_once(1);
    }
    bytes.remove_prefix(written < 0 ? 0 : written);
  }
}

void end_at_once(int status) {
  _exit(status);
}

}  // namespace uncuda::probe::platform
