#include "kernels/engine/deferred.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

extern "C" char** environ;  // NOLINT(readability-redundant-declaration)

namespace uncuda::kernels {
namespace {

template <typename Call>
auto despite_signals(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  return result;
}

// Sends all of `input`, and then reads to the end.
std::string converse(int socket, std::string_view input) {
  for (ssize_t sent = 0; sent >= 0 && !input.empty();) {
    sent = despite_signals(
        [&] { return send(socket, input.data(), input.size(), MSG_NOSIGNAL); });
    input.remove_prefix(sent < 0 ? 0 : sent);
  }
  shutdown(socket, SHUT_WR);
  std::string output;
  std::array<char, 4096> part{};
  const auto receive = [&] { return read(socket, part.data(), part.size()); };
  for (ssize_t size = 0; (size = despite_signals(receive)) > 0;) {
    output.append(part.data(), size);
  }
  return output;
}

// A socket serves as its input and output, since a pipe could raise SIGPIPE.
std::string output_of(std::vector<const char*> words, std::string_view input) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw std::runtime_error(std::strerror(errno));
  }
  for (const int end : ends) {
    fcntl(end, F_SETFD, FD_CLOEXEC);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  words.push_back(nullptr);
  pid_t child = 0;
  const int error = posix_spawn(
      &child, words[0], &actions, nullptr, const_cast<char**>(words.data()),
      environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output = error == 0 ? converse(ends[0], input) : "";
  close(ends[0]);
  if (error != 0) {
    throw std::runtime_error(
        std::string(words[0]) + ": " + std::strerror(error));
  }
  despite_signals([&] { return waitpid(child, nullptr, 0); });
  return output;
}

const void* load(const KeptFile& file, const char* symbol, const char* form) {
  std::vector<const char*> words;
  for (const char* word = file.command; *word != 0;
       word += std::strlen(word) + 1) {
    words.push_back(word);
  }
  words.insert(words.end(), {symbol, form});
  const std::string printed = output_of(words, {file.bitcode, file.bytes});
  if (printed.empty()) {
    throw std::runtime_error("the compiler failed");
  }
  // Python may have printed lines of its own as it started.
  const std::string path = printed.substr(printed.rfind('\n') + 1);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = library == nullptr ? nullptr : dlsym(library, kDeferredSymbol);
  if (found == nullptr) {
    throw std::runtime_error(dlerror());
  }
  return found;
}

}  // namespace

const CompiledKernel* compile_deferred(const CompiledKernel& kernel) {
  try {
    return static_cast<const CompiledKernel*>(load(
        *reinterpret_cast<const KeptFile*>(kernel.code), kernel.name,
        "--deferred"));
  } catch (const std::runtime_error& error) {
    std::fprintf(
        stderr,
        "uncuda: %s could not be compiled for its first launch (%s); if "
        "uncuda or clang has moved, build the program again\n",
        kernel.name, error.what());
    return nullptr;
  }
}

const WatchedKernel* compile_watched(const KernelSource& source) {
  try {
    const auto* kernel = static_cast<const WatchedKernel*>(
        load(*source.file, source.symbol, "--watched"));
    *kernel->variables = source.file->variables;
    return kernel;
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

}  // namespace uncuda::kernels
