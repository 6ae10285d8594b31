#include "kernels/lowering/gang_function.h"

#include <algorithm>

#include "kernels/lowering/detours.h"
#include "kernels/lowering/exchanges.h"
#include "kernels/lowering/fixed_values.h"
#include "kernels/lowering/flatten.h"
#include "kernels/lowering/frames.h"
#include "kernels/lowering/hints.h"

namespace uncuda::lowering {
namespace {

using kernels::Schedule;
using kernels::Wait;
using kernels::WaitSite;

class Writer {
 public:
  Writer(const Plan& plan, const std::string& name)
      : plan_(plan),
        slots_(plan),
        detours_(find_detours(plan)),
        module_(GetGlobalParent(plan.function)),
        function_(AddFunction(
            module_, name.c_str(),
            signature(nothing(), {pointer(), pointer()}))),
        code_(AppendBasicBlockInContext(context(), function_, "")),
        begin_(BuildAlloca(code_, integer(64), "begin")),
        end_(BuildAlloca(code_, integer(64), "end")),
        homes_(code_, plan) {}

  GangFunction write() {
    fixed_ = write_fixed_values(code_, plan_, GetParam(function_, 0));
    describe_waits();
    Frames frames(code_, GetParam(function_, 0), homes_, frame_bytes());
    frames_ = &frames;
    for (const Stretch& stretch : plan_.stretches) {
      starts_[&stretch] = code_.new_block("stretch");
    }
    write_entry();
    for (const Stretch& stretch : plan_.stretches) {
      code_.go_to(starts_[&stretch]);
      write_stretch(stretch);
    }
    frames_ = nullptr;
    return {function_, site_table_, frame_bytes(), slots_.bytes()};
  }

 private:
  std::size_t words_for(const Values& live) const {
    return homes_.loose(live).size() + homes_.array_words;
  }

  std::uint32_t frame_bytes() const {
    std::size_t words = kernels::kEntryWords;
    for (const Stretch& stretch : plan_.stretches) {
      words = std::max(words, words_for(stretch.live_in));
    }
    return sizeof(kernels::Frame) + (words * sizeof(std::uint64_t));
  }

  void describe_waits() {
    const auto operand = [this](Value value) {
      return WaitSite::Operand{
          slots_[value],
          static_cast<std::uint32_t>(constant_of(value).value_or(0))};
    };
    for (const Stretch& stretch : plan_.stretches) {
      if (stretch.head().kind == Piece::kWait) {
        Value wait = stretch.head().subject;
        const auto [mask, value, lane, width] = plan_.offers(wait);
        sites_.push_back(
            {kind_of_wait(wait).value_or(Wait::kBarrier), operand(mask),
             operand(value), operand(lane), operand(width), slots_[wait],
             static_cast<std::uint32_t>(words_for(stretch.live_out))});
      }
    }
    site_table_ = constant_table(module_, sites_);
    resumes_ = sites_.size();
  }

  Gang running() {
    return {
        code_.load(integer(64), begin_), code_.load(integer(64), end_),
        GetParam(function_, 1)};
  }

  Values load_homes(const Values& live) {
    Values saved;
    for (Value value : homes_.loose(live)) {
      saved.push_back(code_.load(TypeOf(value), homes_[value]));
    }
    return saved;
  }

  Values resume(unsigned number, const std::vector<Type>& types) {
    const Frames::Resumed gang = frames_->resume(number, types);
    code_.store(gang.begin, begin_);
    code_.store(gang.end, end_);
    return gang.saved;
  }

  void write_entry() {
    const Values given =
        resume(0, std::vector<Type>(kernels::kEntryWords, integer(32)));
    for (Value value : plan_.stretches[0].live_in) {
      code_.store(given[index_read_by(value).value_or(0)], homes_[value]);
    }
    code_.jump(starts_[&plan_.stretches[0]]);
  }

  void write_resume(unsigned number, const Stretch& stretch) {
    const Values live = homes_.loose(stretch.live_in);
    std::vector<Type> types;
    std::ranges::transform(live, std::back_inserter(types), TypeOf);
    const Values saved = resume(number, types);
    for (std::size_t at = 0; at < live.size(); ++at) {
      code_.store(saved[at], homes_[live[at]]);
    }
    code_.jump(starts_[&stretch]);
  }

  // Goes on with the first thread and `further` more. Any others start the
  // stretch again later.
  void split(const Stretch& stretch, Gang& gang, Value further) {
    if (further == nullptr) {
      return;
    }
    Value second = code_.binary(kAdd, gang.begin, 1);
    if (detours_.contains(&stretch)) {
      gang.end = code_.binary(
          kAdd, second,
          code_.least(further, code_.binary(kSub, gang.end, second)));
      code_.store(gang.end, end_);
      return;
    }
    Block whole = code_.new_block("");
    Block parted = code_.new_block("split");
    mark_likely(code_.branch(
        code_.compare(kUge, further, code_.binary(kSub, gang.end, second)),
        whole, parted));
    code_.go_to(parted);
    Value cut = code_.binary(kAdd, second, further);
    frames_->push(++resumes_, cut, gang.end, load_homes(stretch.live_in));
    code_.store(cut, end_);
    code_.jump(whole);
    write_resume(resumes_, stretch);
    code_.go_to(whole);
    gang.end = code_.load(integer(64), end_);
  }

  // Writes the loop over the parts of a gang, and goes on in its body.
  void start_detour(const Detour& detour) {
    const Gang whole = running();
    Block part = code_.new_block("part");
    code_.jump(part);
    code_.go_to(part_ends_[detour.decision] = code_.new_block("next_part"));
    Value done = code_.load(integer(64), end_);
    Value is_last = code_.compare(kEq, done, whole.end);
    code_.store(code_.select(is_last, whole.begin, done), begin_);
    code_.store(whole.end, end_);
    code_.branch(is_last, starts_[detour.exit], part);
    code_.go_to(part);
  }

  Block way_on(const Stretch& stretch, std::size_t choice = 0) {
    const Stretch* next = stretch.successors[choice];
    const auto found = detours_.find(&stretch);
    return found != detours_.end() && found->second.exit == next
               ? part_ends_[found->second.decision]
               : starts_[next];
  }

  void write_stretch(const Stretch& stretch) {
    if (const auto found = detours_.find(&stretch);
        found != detours_.end() && found->second.decision == &stretch) {
      start_detour(found->second);
    }
    Gang gang = running();
    Bases bases(code_, plan_, fixed_, gang.begin);
    for (Value value : plan_.in_frame(stretch.read)) {
      bases.set(value, code_.load(TypeOf(value), homes_[value]));
    }
    switch (stretch.head().kind) {
      case Piece::kCode:
        write_code(stretch, bases, gang);
        break;
      case Piece::kDecision:
        write_decision(stretch, bases, gang);
        break;
      case Piece::kWait:
        write_wait(stretch, gang);
        break;
      case Piece::kEnd:
      case Piece::kTrap:
        code_.jump(frames_->next_gang());
    }
  }

  void write_code(const Stretch& stretch, Bases& bases, Gang gang) {
    for (const Piece* piece : stretch.pieces) {
      for (Value value : piece->code) {
        if (!plan_.is_needed(value) || is_given(value) ||
            plan_.shapes[value].kind != Shape::kLinear) {
          continue;
        }
        if (opcode(value) != kPhi) {
          bases.compute(value);
        } else if (piece != &stretch.head()) {
          bases.set(value, bases[incoming(value, piece->predecessors[0])]);
        }
      }
    }
    split(stretch, gang, bases.further());
    write_lanes(code_, plan_, slots_, stretch, bases, gang);
    const Values phis = plan_.phis_after(stretch);
    for (Value value : plan_.in_frame(stretch.live_out)) {
      if (std::ranges::count(phis, value) != 0) {
        code_.store(
            bases[incoming(value, plan_.exits(stretch)[0])], homes_[value]);
      } else if (std::ranges::count(stretch.live_in, value) == 0) {
        code_.store(bases[value], homes_[value]);
      }
    }
    code_.jump(way_on(stretch));
  }

  void write_decision(const Stretch& stretch, Bases& bases, Gang gang) {
    Value condition = stretch.head().subject;
    Value holds = nullptr;
    if (plan_.shapes.is_steady(condition)) {
      holds = bases.decide(condition);
      split(stretch, gang, bases.further());
    } else {
      Value first =
          code_.offset(code_.offset(gang.slots, slots_[condition]), gang.begin);
      holds = code_.resize(code_.load(integer(8), first), integer(1));
      split(stretch, gang, count_alike(first, holds, gang));
    }
    code_.branch(code_.freeze(holds), way_on(stretch, 0), way_on(stretch, 1));
  }

  // How many threads after the first agree with it. If all do, a huge number.
  Value count_alike(Value first, Value holds, const Gang& gang) {
    Value other = code_.call(
        "memchr", pointer(),
        {first, code_.select(holds, i32(0), i32(1)),
         code_.binary(kSub, gang.end, gang.begin)});
    Value distance = code_.binary(
        kSub, code_.cast(kPtrToInt, other, integer(64)),
        code_.cast(kPtrToInt, first, integer(64)));
    return code_.binary(kSub, distance, 1);
  }

  void write_wait(const Stretch& stretch, const Gang& gang) {
    const WaitSite& site = sites_[waits_];
    Value in_memory = code_.offset(site_table_, waits_ * sizeof(WaitSite));
    const Stretch& next = *stretch.successors[0];
    Block incomplete = code_.new_block("incomplete");
    if (site.kind == Wait::kCount || site.kind == Wait::kSpin) {
      code_.jump(incomplete);
    } else if (site.kind == Wait::kBarrier || site.kind == Wait::kYield) {
      Value threads = frames_->field(offsetof(Schedule, threads), integer(32));
      Value size = code_.binary(kSub, gang.end, gang.begin);
      code_.branch(
          code_.compare(kEq, size, code_.resize(threads, integer(64))),
          starts_[&next], incomplete);
    } else {
      Value odd = code_.binary(
          kAnd, code_.binary(kOr, gang.begin, gang.end), warpSize - 1);
      mark_likely(code_.require(code_.compare(kEq, odd, i64(0)), incomplete));
      write_exchange(code_, site, in_memory, gang);
      code_.jump(starts_[&next]);
    }
    code_.go_to(incomplete);
    frames_->park(
        ++waits_, gang.begin, gang.end, load_homes(next.live_in),
        site.kind != Wait::kBarrier);
    write_resume(waits_, next);
  }

  const Plan& plan_;
  const Slots slots_;
  const std::map<const Stretch*, Detour> detours_;
  Module module_;
  Value function_;
  Builder code_;
  Frames* frames_ = nullptr;
  Value begin_;
  Value end_;
  const Homes homes_;
  Translation fixed_;
  std::map<const Stretch*, Block> starts_;
  // By the decision that a detour starts with.
  std::map<const Stretch*, Block> part_ends_;
  std::vector<WaitSite> sites_;
  Value site_table_ = nullptr;
  // The last numbers that were given to a wait, and to a split.
  unsigned waits_ = 0;
  unsigned resumes_ = 0;
};

}  // namespace

GangFunction write_gang_function(const Plan& plan, const std::string& name) {
  return Writer(plan, name).write();
}

}  // namespace uncuda::lowering
