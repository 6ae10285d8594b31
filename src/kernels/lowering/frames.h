// The code by which a kernel puts a gang aside, and takes up the next. The
// lists that it works on are described in engine/compiled.h.
#pragma once

#include "kernels/lowering/homes.h"

namespace uncuda::lowering {

class Frames {
 public:
  // Writes the loop that takes the next ready gang, passes plain barriers, and
  // returns when neither can be done.
  Frames(
      Builder& code, Value schedule, const Homes& homes,
      std::size_t frame_bytes);

  // Where a gang goes when it has ended or been parked.
  Block next_gang() const {
    return next_gang_;
  }

  struct Resumed {
    Value begin;
    Value end;
    Values saved;
  };
  // Starts a block in which frames of this number arrive.
  Resumed resume(unsigned number, const std::vector<Type>& saved);

  // Makes these threads the next to run.
  void push(unsigned number, Value begin, Value end, const Values& saved);
  // Joins them to the last parked gang if it can, and goes to the next gang.
  void park(
      unsigned number, Value begin, Value end, const Values& saved,
      bool needs_engine);

  Value field(std::size_t offset, Type type);

 private:
  Value load(Type type, Value address);
  void store(Value value, Value address);
  void set_field(std::size_t offset, Value value);
  Value rank_in(Value frame, std::size_t offset);
  Value word_in(Value frame, std::size_t index);
  Values as_words(const Values& saved);
  void write(
      Value frame, unsigned number, Value begin, Value end,
      const Values& words);
  void pass_barrier();
  void join_if_alike(
      unsigned number, Value begin, Value end, const Values& words);
  Value array_bytes() const;

  Builder& code_;
  Value schedule_;
  const Homes& homes_;
  std::size_t frame_bytes_;
  Block next_gang_;
  Value taken_ = nullptr;
  Value choice_ = nullptr;
};

}  // namespace uncuda::lowering
