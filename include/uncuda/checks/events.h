// What the virtual GPU and CUDA's runtime tell the checkers. The virtual GPU is
// compiled apart, perhaps by another compiler, so this is plain data.
#pragma once

#include <cstddef>
#include <cstdint>

namespace uncuda::checks {

struct Stream {
  // Negative for the host.
  int device = -1;
  // 0 is the device's default stream.
  std::uintptr_t id = 0;
  // Whether it and the default stream wait for each other by themselves.
  bool is_blocking = false;
};
inline constexpr Stream kHost{};

struct Allocation {
  void* start;
  std::size_t bytes;
  bool is_on_host = false;
  // If so, it is filled with a pattern by which a read is recognised.
  bool is_unset = false;
  // Where torch's allocator would have put it, or 0.
  std::uint64_t card_address = 0;
  int device = 0;
};

// Keeps freed memory from being used again, until `release` is called.
struct Keeper {
  void (*release)(void* owner) = nullptr;
  void* owner = nullptr;
};

// Strides count elements.
struct Elements {
  const void* first;
  std::size_t bytes_each;
  std::size_t rank = 0;
  const std::int64_t* sizes = nullptr;
  const std::int64_t* strides = nullptr;
  bool are_floats = false;
};

struct Use {
  Elements elements;
  bool writes;
};

// What a use is to the values that have never been written.
enum class Purpose {
  // Only to learn whether any are left.
  kNone,
  kMoves,
  kComputes,
  // Padding may be copied to the host along with results.
  kShows,
  kOverwrites,
};

// The texts last as long as the process.
struct Work {
  Stream stream;
  const char* name;
  // "library:line\nuser:line", where either part may be empty.
  const char* lines;
};

// What only the process's Python and torch can say. Any may be null.
struct Hooks {
  const char* (*lines)() = nullptr;
  // Whether the caller is uncuda's own stand-in for something of CUDA's.
  bool (*is_stand_in)() = nullptr;
  Stream (*current_stream)() = nullptr;
};

// Any thread may call these.
class Events {
 public:
  virtual void configure(bool is_strict, bool sanitizes, const Hooks&) = 0;

  virtual void allocated(const Allocation& allocation) = 0;
  virtual void freed(void* start, std::size_t bytes, Keeper keeper) = 0;
  // `record_stream`.
  virtual void lent(const void* start) = 0;

  // Comes before the work. True if some of its memory may still be unwritten.
  virtual bool inspect(const Work& work, const Elements&, Purpose purpose) = 0;
  virtual void inherit_unset(const void* address) = 0;
  // After a change of type, which would lose the pattern.
  virtual void converted(const Elements& from, const Elements& to) = 0;
  // Memory that was never announced is passed over.
  virtual void used(const Work& work, const Use* uses, std::size_t count) = 0;

  // An event is known by its address.
  virtual void recorded(const void* event, Stream stream) = 0;
  virtual void forgot(const void* event) = 0;
  virtual void waited_for_event(Stream waiter, const void* event) = 0;
  virtual void waited_for_stream(Stream waiter, Stream stream) = 0;
  // By the host. A negative device stands for all.
  virtual void waited_for_device(int device) = 0;
  // Whether the device may still be using some of the host's memory.
  virtual bool is_copying() = 0;

 protected:
  ~Events() = default;
};

extern "C" Events* uncuda_check_events();

}  // namespace uncuda::checks
