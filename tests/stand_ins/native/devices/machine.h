// The machine that the stand-in libraries describe, as set by variables:
//   STAND_IN_<VENDOR>: "name|address|total MB|free MB|allocatable MB;" each
//   STAND_IN_FAULT_<function>: a status, "crash", "exit", "hang" or "print"
//   STAND_IN_COMMAND: what a function that hangs runs first
//   STAND_IN_LOG: a file that gets the name of each function called
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

constexpr std::uint64_t kMib = 1 << 20;

struct Device {
  char name[64], address[16];
  unsigned domain, bus, slot, function;
  unsigned long total_mb, free_mb, allocatable_mb;
};

struct Machine {
  explicit Machine(const char* variable) {
    const char* text = std::getenv(variable);
    for (int length = 0; text && *text; text += length) {
      Device& it = devices[count++];
      if (std::sscanf(
              text, "%63[^|]|%15[^|]|%lu|%lu|%lu;%n", it.name, it.address,
              &it.total_mb, &it.free_mb, &it.allocatable_mb, &length) != 5) {
        std::abort();
      }
      std::sscanf(
          it.address, "%x:%x:%x.%x", &it.domain, &it.bus, &it.slot,
          &it.function);
    }
  }

  bool allocate(std::size_t bytes) {
    held += bytes;
    return current && held <= current->allocatable_mb * kMib;
  }

  bool tell_memory(std::size_t* free, std::size_t* total) const {
    if (current) {
      *free = current->free_mb * kMib;
      *total = current->total_mb * kMib;
    }
    return current != nullptr;
  }

  Device devices[8] = {};
  int count = 0;
  const Device* current = nullptr;
  std::uint64_t held = 0;
};

inline int enter(const char* function) {
  if (const char* path = std::getenv("STAND_IN_LOG")) {
    std::FILE* log = std::fopen(path, "a");
    std::fprintf(log, "%s\n", function);
    std::fclose(log);
  }
  char variable[96];
  std::snprintf(variable, sizeof variable, "STAND_IN_FAULT_%s", function);
  const char* fault = std::getenv(variable);
  if (!fault) {
    return 0;
  }
  if (std::strcmp(fault, "crash") == 0) {
    // On Windows, raise() would only exit.
    int* volatile nowhere = nullptr;
    *nowhere = 0;  // NOLINT(clang-analyzer-core.NullDereference)
  } else if (std::strcmp(fault, "exit") == 0) {
    std::exit(0);
  } else if (std::strcmp(fault, "hang") == 0) {
    if (const char* command = std::getenv("STAND_IN_COMMAND")) {
      std::system(command);  // NOLINT
    }
    std::this_thread::sleep_for(std::chrono::hours(24));
  } else if (std::strcmp(fault, "print") == 0) {
    std::puts("A banner {\"\xff");
  }
  return static_cast<int>(std::strtol(fault, nullptr, 0));
}

// A function's body: its fault if it has one; else the statements, and success.
#define ANSWER(Status, ...)                \
  if (const int fault = enter(__func__)) { \
    return static_cast<Status>(fault);     \
  }                                        \
  __VA_ARGS__;                             \
  return Status {}
