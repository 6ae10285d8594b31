// What `uncuda-lower` writes for a kernel, and the engine reads.
//
// A gang is a range of a block's threads, by rank, that run together. What they
// have in common is in registers, or in a frame while the gang is not running.
// What differs between them is in slots, which are arrays indexed by rank.
#pragma once

#include <uncuda/checks/sites.h>
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/waits.h>

#include <cstddef>
#include <cstdint>

namespace uncuda::kernels {

// CUDA's limit.
inline constexpr std::size_t kMaxArgumentBytes = 32764;

// Words of 8 bytes follow it. At the kernel's entry they are `threadIdx.x` less
// the rank, `threadIdx.y` and `threadIdx.z`.
struct Frame {
  // 0 is the entry, and a wait is its index in `sites` plus one.
  std::uint32_t resume;
  std::uint32_t begin;
  std::uint32_t end;
  std::uint32_t unused;
};
inline constexpr unsigned kEntryWords = 3;

// The two lists of frames are in two buffers, which swap at a barrier. Each
// starts in the middle, since a gang that splits puts its rest before `next`.
struct Schedule {
  const std::byte* arguments;
  // The threads' arrays that could not become registers.
  std::byte* locals;
  std::byte* next;
  std::byte* last;
  std::byte* first_parked;
  std::byte* last_parked;
  // The middle of the buffer that `next` is in.
  std::byte* spare;
  uint3 block_index;
  dim3 block_size;
  dim3 grid_size;
  std::uint32_t threads;
  // Unless it is set, all parked gangs are at a plain barrier.
  std::uint32_t needs_engine;
};

inline constexpr std::uint32_t kNoSlot = ~0U;

struct WaitSite {
  struct Operand {
    // An offset in the slots, or `kNoSlot` for the constant.
    std::uint32_t slot;
    std::uint32_t constant;
  };

  Wait kind;
  Operand mask, value, operand, width;
  std::uint32_t result_slot;
  // How many of the frame's words are in use.
  std::uint32_t words;
};

enum class Form : std::uint32_t {
  kEmpty,
  // `code` is `void(Schedule*, std::byte* slots)`, and runs gangs until none is
  // ready. A wide kernel cannot tell blocks that lie side by side from one.
  kGangs,
  kWideGangs,
  // `code` is `void(const void* arguments)`, and runs one thread.
  kFibers,
  // It has yet to be compiled. `name` is mangled, `code` is a `KeptFile`,
  // and nothing else is set.
  kDeferred,
};

// What it takes to compile a file's kernels again, as the program runs.
struct KeptFile {
  struct Variable {
    void* address;
    std::uint64_t bytes;
  };

  // Words that each end in a zero, and then an empty one. Given a kernel's name
  // too, and the bitcode as its input, it prints the path of a library.
  const char* command;
  const char* bitcode;
  std::uint64_t bytes;
  // Those that a second copy of the code must share with the first.
  const Variable* variables;
  std::uint64_t variable_count;
};
// The `CompiledKernel` or `WatchedKernel` in that library.
inline constexpr const char* kDeferredSymbol = "uncuda_deferred_kernel";

struct KernelSource {
  const char* symbol;
  // Null for relocatable code.
  const KeptFile* file;
  // By `__launch_bounds__`, or 0.
  std::uint64_t most_threads;
};

struct CompiledKernel {
  struct Parameter {
    std::uint32_t offset;
    std::uint32_t bytes;
  };
  struct Sizes {
    Form form;
    std::uint32_t parameters;
    std::uint32_t argument_bytes;
    std::uint32_t frame_bytes;
    std::uint32_t slot_bytes;
    // For each thread.
    std::uint32_t local_bytes;
    std::uint32_t waits_for_other_blocks = 0;
  };

  const char* name;
  void (*code)();
  const Parameter* parameters;
  const WaitSite* sites;
  Sizes sizes;
};

// A kernel that tells a `checks::Watcher` of each access. It finds the watcher
// in the 8 bytes before its arguments.
struct WatchedKernel {
  const CompiledKernel* kernel;
  checks::Sites sites;
  std::uint64_t static_shared_bytes;
  // To be set to its file's.
  const KeptFile::Variable** variables;
  // Whether it calls `malloc` or `new`.
  std::uint64_t allocates;
};

// What a watched kernel tells of, beside accesses.
enum class Ordering : unsigned { kSomeLanes, kSomeThreads, kGrid, kRelease };

}  // namespace uncuda::kernels
