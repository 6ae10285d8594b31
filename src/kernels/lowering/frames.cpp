#include "kernels/lowering/frames.h"

#include "kernels/engine/compiled.h"

namespace uncuda::lowering {
namespace {

using kernels::Frame;
using kernels::Schedule;

// The integer that has a value's bits.
Type bits_for(Type type) {
  return GetTypeKind(type) == kFloatType ? integer(32)
         : bits_of(type) == 0            ? integer(64)
                                         : type;
}

}  // namespace

Frames::Frames(
    Builder& code, Value schedule, const Homes& homes, std::size_t frame_bytes)
    : code_(code),
      schedule_(schedule),
      homes_(homes),
      frame_bytes_(frame_bytes),
      next_gang_(code.new_block("next_gang")) {
  code.jump(next_gang_);
  Block none_ready = code.new_block("none_ready");
  Block impossible = code.new_block("");
  code.go_to(next_gang_);
  taken_ = field(offsetof(Schedule, next), pointer());
  code.require(
      code.compare(kNe, taken_, field(offsetof(Schedule, last), pointer())),
      none_ready);
  set_field(offsetof(Schedule, next), code.offset(taken_, frame_bytes));
  choice_ = BuildSwitch(code, load(integer(32), taken_), impossible, 8);
  code.go_to(impossible);
  BuildUnreachable(code);
  code.go_to(none_ready);
  pass_barrier();
}

void Frames::pass_barrier() {
  Block done = code_.new_block("done");
  Value first = field(offsetof(Schedule, first_parked), pointer());
  Value last = field(offsetof(Schedule, last_parked), pointer());
  code_.require(code_.compare(kNe, first, last), done);
  code_.require(
      code_.compare(
          kEq, field(offsetof(Schedule, needs_engine), integer(32)), i32(0)),
      done);
  Value spare = field(offsetof(Schedule, spare), pointer());
  set_field(offsetof(Schedule, next), first);
  set_field(offsetof(Schedule, last), last);
  set_field(offsetof(Schedule, spare), first);
  set_field(offsetof(Schedule, first_parked), spare);
  set_field(offsetof(Schedule, last_parked), spare);
  code_.jump(next_gang_);
  code_.go_to(done);
  BuildRetVoid(code_);
}

// Volatile, or LLVM would make vectors of neighbouring fields, and a wide load
// of what narrow stores have just written stalls the processor.
Value Frames::load(Type type, Value address) {
  Value loaded = code_.load(type, address);
  SetVolatile(loaded, 1);
  return loaded;
}

void Frames::store(Value value, Value address) {
  SetVolatile(code_.store(value, address), 1);
}

Value Frames::field(std::size_t offset, Type type) {
  return load(type, code_.offset(schedule_, offset));
}

void Frames::set_field(std::size_t offset, Value value) {
  store(value, code_.offset(schedule_, offset));
}

Value Frames::rank_in(Value frame, std::size_t offset) {
  return code_.resize(
      load(integer(32), code_.offset(frame, offset)), integer(64));
}

Value Frames::word_in(Value frame, std::size_t index) {
  return code_.offset(frame, sizeof(Frame) + (index * sizeof(std::uint64_t)));
}

Value Frames::array_bytes() const {
  return i64(
      static_cast<std::int64_t>(homes_.array_words * sizeof(std::uint64_t)));
}

Frames::Resumed Frames::resume(
    unsigned number, const std::vector<Type>& saved) {
  Block block = code_.new_block("resume");
  AddCase(choice_, i32(number), block);
  code_.go_to(block);
  Resumed gang{
      rank_in(taken_, offsetof(Frame, begin)),
      rank_in(taken_, offsetof(Frame, end)),
      {}};
  for (Type type : saved) {
    Value word = word_in(taken_, gang.saved.size());
    gang.saved.push_back(
        GetTypeKind(type) == kPointerType
            ? load(type, word)
            : code_.cast(
                  kBitCast,
                  code_.resize(load(integer(64), word), bits_for(type)), type));
  }
  if (homes_.array != nullptr && number == 0) {
    BuildMemSet(code_, homes_.array, ConstNull(integer(8)), array_bytes(), 8);
  } else if (homes_.array != nullptr) {
    BuildMemCpy(
        code_, homes_.array, 8, word_in(taken_, saved.size()), 8,
        array_bytes());
  }
  return gang;
}

// Frozen, since they are compared, and one may never have been set.
Values Frames::as_words(const Values& saved) {
  Values words;
  for (Value value : saved) {
    value = code_.freeze(value);
    words.push_back(
        is_pointer(value)
            ? value
            : code_.resize(
                  code_.cast(kBitCast, value, bits_for(TypeOf(value))),
                  integer(64)));
  }
  return words;
}

void Frames::write(
    Value frame, unsigned number, Value begin, Value end, const Values& words) {
  store(i32(number), frame);
  store(
      code_.resize(begin, integer(32)),
      code_.offset(frame, offsetof(Frame, begin)));
  store(
      code_.resize(end, integer(32)),
      code_.offset(frame, offsetof(Frame, end)));
  for (std::size_t at = 0; at < words.size(); ++at) {
    store(words[at], word_in(frame, at));
  }
  if (homes_.array != nullptr) {
    BuildMemCpy(
        code_, word_in(frame, words.size()), 8, homes_.array, 8, array_bytes());
  }
}

void Frames::push(
    unsigned number, Value begin, Value end, const Values& saved) {
  Value frame =
      code_.offset(field(offsetof(Schedule, next), pointer()), -frame_bytes_);
  write(frame, number, begin, end, as_words(saved));
  set_field(offsetof(Schedule, next), frame);
}

// Goes on in a new block if they are not.
void Frames::join_if_alike(
    unsigned number, Value begin, Value end, const Values& words) {
  Block apart = code_.new_block("park");
  Value last = field(offsetof(Schedule, last_parked), pointer());
  const auto require_equal = [&](Value one, Value other) {
    code_.require(code_.compare(kEq, one, other), apart);
  };
  code_.require(
      code_.compare(
          kNe, last, field(offsetof(Schedule, first_parked), pointer())),
      apart);
  Value before = code_.offset(last, -frame_bytes_);
  require_equal(load(integer(32), before), i32(number));
  require_equal(rank_in(before, offsetof(Frame, end)), begin);
  for (std::size_t at = 0; at < words.size(); ++at) {
    require_equal(load(TypeOf(words[at]), word_in(before, at)), words[at]);
  }
  store(
      code_.resize(end, integer(32)),
      code_.offset(before, offsetof(Frame, end)));
  code_.jump(next_gang_);

  code_.go_to(apart);
}

void Frames::park(
    unsigned number, Value begin, Value end, const Values& saved,
    bool needs_engine) {
  const Values words = as_words(saved);
  // Only a plain barrier is passed often enough to be worth code of its own.
  const bool is_inline = !needs_engine && homes_.array == nullptr;
  if (is_inline) {
    join_if_alike(number, begin, end, words);
  }
  Value last = field(offsetof(Schedule, last_parked), pointer());
  write(last, number, begin, end, words);
  if (is_inline) {
    set_field(
        offsetof(Schedule, last_parked), code_.offset(last, frame_bytes_));
  } else {
    code_.call(
        "uncuda_park", nothing(),
        {schedule_, i32(static_cast<int>(frame_bytes_)),
         i32(static_cast<int>(words.size() + homes_.array_words)),
         i32(needs_engine ? 1 : 0)});
  }
  code_.jump(next_gang_);
}

}  // namespace uncuda::lowering
