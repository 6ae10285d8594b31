#include "kernels/lowering/watching.h"

#include <bit>
#include <set>
#include <stdexcept>

#include "checks/thread_order.h"
#include "kernels/lowering/barriers.h"
#include "kernels/lowering/builder.h"
#include "kernels/lowering/places.h"
#include "kernels/lowering/reach.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/unwritten.h"

namespace uncuda::lowering {
namespace {

using checks::Progress;
using checks::Site;
using kernels::Ordering;

// A GPU's widest access.
constexpr std::uint64_t kWidestAccess = 16;

// The one value that an address is derived from on every path, or null.
Value root_of(Value address) {
  std::set<Value> seen;
  Value root = nullptr;
  for (Values waiting{address}; !waiting.empty();) {
    Value value = origin_of(waiting.back());
    waiting.pop_back();
    if (!seen.insert(value).second) {
      continue;
    }
    if (const Opcode kind = opcode(value); kind == kPhi || kind == kSelect) {
      const Values given = operands(value);
      waiting.insert(
          waiting.end(), given.begin() + (kind == kSelect ? 1 : 0),
          given.end());
    } else if (std::exchange(root, value) != nullptr) {
      return nullptr;
    }
  }
  return root;
}

bool is_only_stored(Value value, int steps = 4) {
  return std::ranges::all_of(users(value), [&](Value user) {
    const Opcode kind = opcode(user);
    const bool passes_on = kind == kPhi || kind == kSelect || kind == kBitCast;
    return (kind == kStore && GetOperand(user, 0) == value) ||
           (passes_on && steps != 0 && is_only_stored(user, steps - 1));
  });
}

// Programs begin a loop of `atomicCAS` with a plain read, whose value it
// checks.
bool is_swapped(Value address) {
  // A weak one is how `atomicMax` and its kin are made here.
  return std::ranges::any_of(users(address), [](Value user) {
    return opcode(user) == kAtomicCmpXchg && GetWeak(user) == 0;
  });
}

class Watching {
 public:
  Watching(Value function, Value variables)
      : module_(GetGlobalParent(function)),
        layout_(GetModuleDataLayout(module_)),
        arguments_(GetParam(function, 0)),
        variables_(variables) {
    const Flow flow(function);
    after_barriers_ = after_conditional_barriers(flow);
    const Values all = instructions(function);
    begin(all);
    for (Value instruction : all) {
      visit(instruction);
    }
    for (const Values& phase : phases_of(flow)) {
      find_reads_beside_writes(phase);
    }
    follow_unwritten(function, loads_, [this](Builder& code, Value site) {
      Value none = ConstNull(pointer());
      code.call(
          "uncuda_watch_end", integer(32),
          {watcher_, i64(0), none, none, progress(code),
           code.freeze(code.resize(site, integer(64)))});
    });
    load_indices_once(function);
  }

  Value sites() const {
    Values offsets(written_.size() + 1, i64(-1));
    std::ranges::transform(written_, offsets.begin(), i64);
    Values all;
    for (const Known& site : sites_) {
      all.push_back(structure_of(
          {i32(site.flags), i32(site.bytes), i32(site.alignment),
           i32(site.origin_bytes), site.place}));
    }
    return structure_of(
        {private_constant(module_, structure_of(all)), i64(std::ssize(sites_)),
         written_.contains(-1)
             ? ConstNull(pointer())
             : private_constant(module_, structure_of(offsets))});
  }

  std::int64_t static_shared_bytes() const {
    std::set<Value> counted;
    std::int64_t bytes = 0;
    for (const Known& site : sites_) {
      if (site.origin_bytes != 0 && (site.flags & Site::kWrites) == 0 &&
          counted.insert(site.root).second) {
        bytes += site.origin_bytes;
      }
    }
    return bytes;
  }

 private:
  struct Access {
    Value address;
    Value bytes;
    std::uint64_t alignment;
    std::uint32_t flags;
    // What is written, or where that is.
    Value value = nullptr;
    Value source = nullptr;
  };

  // As `Site`, with what its address is derived from.
  struct Known {
    std::uint32_t flags;
    std::int64_t bytes, alignment, origin_bytes;
    Value place;
    Value root;
  };

  void find_reads_beside_writes(const Values& phase) {
    std::vector<Known*> accesses;
    for (Value instruction : phase) {
      for (const std::size_t number : sites_of_[instruction]) {
        accesses.push_back(&sites_[number]);
      }
    }
    // Null stands for any, and so does the launch's dynamic shared memory.
    std::set<Value> written;
    for (const Known* site : accesses) {
      if ((site->flags & (Site::kWrites | Site::kFromArgument)) ==
          Site::kWrites) {
        written.insert(site->origin_bytes != 0 ? site->root : nullptr);
      }
    }
    for (Known* site : accesses) {
      if (written.contains(nullptr) || written.contains(site->root)) {
        site->flags &= ~Site::kIsQuiet;
      }
    }
  }

  void begin(const Values& all) {
    Builder top(all[0]);
    barriers_ = BuildAlloca(top, integer(32), "");
    steps_ = BuildAlloca(top, integer(32), "");
    Builder code(*std::ranges::find_if(
        all, [](Value it) { return opcode(it) != kAlloca; }));
    code.store(i32(0), barriers_);
    code.store(i32(0), steps_);
    watcher_ = code.load(pointer(), code.offset(arguments_, i64(-8)));
    const auto index = [&](const char* name, std::size_t axis) {
      Value global = GetNamedGlobal(module_, name);
      if (global == nullptr) {
        global = AddGlobal(module_, ArrayType(integer(32), 3), name);
        SetThreadLocal(global, 1);
      }
      return code.load(integer(32), code.offset(global, 4 * axis));
    };
    rank_ = index("threadIdx", 2);
    for (const std::size_t axis : {1, 0}) {
      rank_ = code.binary(
          kAdd, code.binary(kMul, rank_, index("blockDim", axis)),
          index("threadIdx", axis));
    }
    rank_ = code.resize(rank_, integer(64));
    std::int64_t number = 0;
    for (Value global : globals(module_)) {
      if (is_shared(global)) {
        code.call(
            "uncuda_watch_shared", integer(32),
            {watcher_, i64(number++ | static_bytes(global) << 32), global,
             ConstNull(pointer()), progress(code),
             i64(is_scratch(global) ? 0 : 1)});
      }
    }
  }

  // 0 for the launch's dynamic shared memory.
  std::int64_t static_bytes(Value shared) const {
    const auto size = ABISizeOfType(layout_, GlobalGetValueType(shared));
    return size == kernels::kMaxSharedBytes ? 0
                                            : static_cast<std::int64_t>(size);
  }

  Value progress(Builder& code) const {
    Value low =
        code.binary(kShl, code.load(integer(32), steps_), Progress::kStepsAt);
    Value high = code.resize(code.load(integer(32), barriers_), integer(64));
    return code.binary(
        kAdd, rank_,
        code.binary(
            kOr, code.resize(low, integer(64)),
            code.binary(kShl, high, Progress::kBarriersAt)));
  }

  void tell(Value before, Ordering ordering) const {
    Builder code(before);
    code.call(
        "uncuda_note_order", nothing(),
        {watcher_, i32(static_cast<int>(ordering)), progress(code)});
  }

  void count_wait(Value call) {
    using kernels::Wait;
    const auto kind = kind_of_wait(call);
    Value next = GetNextInstruction(call);
    Builder code(next);
    if (!kind) {
      tell(next, Ordering::kSomeThreads);
    } else if (kind <= Wait::kCount) {
      // LLVM may have copied one barrier into several branches.
      const std::int64_t number =
          barrier_numbers_
              .try_emplace(
                  InstructionGetDebugLoc(call), barrier_numbers_.size())
              .first->second;
      constexpr std::int64_t kMixing = 0x2545F491;
      Value mixed =
          code.binary(kMul, code.load(integer(32), barriers_), kMixing);
      code.store(code.binary(kAdd, mixed, (2 * number) + 1), barriers_);
      code.store(i32(0), steps_);
    } else if (
        kind < Wait::kConverge && constant_of(GetOperand(call, 1)) == -1) {
      code.store(code.binary(kAdd, code.load(integer(32), steps_), 1), steps_);
    } else if (kind < Wait::kConverge) {
      tell(next, Ordering::kSomeLanes);
    }
  }

  // nvcc joins neighbouring accesses into one as wide as their alignment.
  std::uint64_t alignment_of(
      Value instruction, Value address, std::uint64_t bytes) const {
    const bool has_neighbour =
        std::ranges::any_of(users(address), [&](Value user) {
          std::int64_t offset = 0;
          if (opcode(user) != kGetElementPtr) {
            return false;
          }
          const auto scales = scales_of(user, layout_, offset);
          for (std::size_t at = 1; at < scales.size(); ++at) {
            const auto index = constant_of(GetOperand(user, at));
            if (!index) {
              return false;
            }
            offset += *index * scales[at];
          }
          return std::cmp_equal(offset, bytes);
        });
    const std::uint64_t needed = std::min<std::uint64_t>(
        GetAlignment(instruction),
        has_neighbour ? kWidestAccess
                      : std::bit_floor(std::min(bytes, kWidestAccess)));
    SetAlignment(instruction, needed);
    return needed;
  }

  void visit_plain(
      Value instruction, Value address, Value value, std::uint32_t flags) {
    const std::uint64_t bytes = StoreSizeOfType(layout_, TypeOf(value));
    if (bytes != 0) {
      add(instruction, {address, i64(static_cast<std::int64_t>(bytes)),
                        alignment_of(instruction, address, bytes), flags,
                        opcode(instruction) == kStore ? value : nullptr});
    }
  }

  void visit_range(
      Value call, unsigned operand, std::uint32_t flags, Value source) {
    Attribute given =
        GetCallSiteEnumAttribute(call, operand + 1, attribute_kind("align"));
    Value bytes = GetOperand(call, 2);
    const std::uint64_t most = std::clamp<std::int64_t>(
        constant_of(bytes).value_or(1), 1, kWidestAccess);
    add(call,
        {GetOperand(call, operand), Builder(call).resize(bytes, integer(64)),
         std::min<std::uint64_t>(
             given ? GetEnumAttributeValue(given) : 1, std::bit_floor(most)),
         flags, nullptr, source});
  }

  // A constant with what a `memset` stores, or null.
  Value filling_of(Value call) const {
    const auto byte = constant_of(GetOperand(call, 1));
    const std::uint64_t count = constant_of(GetOperand(call, 2)).value_or(-1);
    return byte && count <= kernels::kMaxSharedBytes
               ? constant_text(
                     module_, std::string(count, static_cast<char>(*byte)))
               : nullptr;
  }

  void visit_call(Value call) {
    const std::string_view name = callee_name(call);
    const auto mentions = [name](const char* part) {
      return name.starts_with("_ZN6uncuda") &&
             name.find(part) != std::string::npos;
    };
    if (is_wait(call)) {
      count_wait(call);
    } else if (name.starts_with("llvm.memset")) {
      visit_range(call, 0, Site::kWrites, filling_of(call));
    } else if (
        name.starts_with("llvm.memcpy") || name.starts_with("llvm.memmove")) {
      visit_range(call, 1, Site::kOnlyMoves, nullptr);
      // The checks may make the copy early, which would spoil one that
      // overlaps.
      visit_range(
          call, 0, Site::kWrites,
          name.starts_with("llvm.memcpy") ? GetOperand(call, 1) : nullptr);
    } else if (mentions("await_grid_barrier")) {
      tell(GetNextInstruction(call), Ordering::kGrid);
    } else if (mentions("arrive_at_barrier") || mentions("phase_of_barrier")) {
      tell(GetNextInstruction(call), Ordering::kSomeThreads);
    }
  }

  void visit(Value instruction) {
    const Opcode kind = opcode(instruction);
    if (kind == kCall) {
      visit_call(instruction);
    } else if (kind == kFence) {
      tell(instruction, Ordering::kRelease);
    } else if (kind == kLoad) {
      Value address = address_in(instruction);
      visit_plain(
          instruction, address, instruction,
          (has_effect(instruction) || is_swapped(address) ? Site::kRelaxed
                                                          : 0U) |
              (is_only_stored(instruction) ? Site::kOnlyMoves : 0U));
    } else if (kind == kStore || kind == kAtomicRMW || kind == kAtomicCmpXchg) {
      const unsigned ordering = kind == kAtomicCmpXchg
                                    ? GetCmpXchgSuccessOrdering(instruction)
                                    : GetOrdering(instruction);
      // Programs give a lock back by `atomicExch` alone, and get away with it.
      if ((ordering >= kReleaseOrdering && !is_in_plain_atomic(instruction)) ||
          (kind == kAtomicRMW &&
           GetAtomicRMWBinOp(instruction) == kAtomicExchange)) {
        tell(instruction, Ordering::kRelease);
      }
      visit_plain(
          instruction, GetOperand(instruction, kind == kStore ? 1 : 0),
          GetOperand(instruction, kind == kStore ? 0 : 1),
          Site::kWrites |
              (ordering != 0 || GetVolatile(instruction) != 0 ? Site::kRelaxed
                                                              : 0U));
    }
  }

  // An argument, or the address of a `__device__` variable.
  bool is_given(Value root) const {
    if (opcode(root) != kLoad || !is_pointer(root)) {
      return false;
    }
    Value table = origin_of(address_in(root));
    return table == arguments_ ||
           (opcode(table) == kLoad && address_in(table) == variables_);
  }

  bool is_own(Value root) const {
    return opcode(root) == kAlloca || root == arguments_ ||
           (IsAGlobalValue(root) != nullptr &&
            (!is_shared(root) || is_scratch(root))) ||
           (opcode(root) == kLoad && address_in(root) == variables_);
  }

  static Value as_pointer(Builder& code, Value address) {
    return TypeOf(address) == pointer()
               ? address
               : code.cast(kAddrSpaceCast, address, pointer());
  }

  // Null if it does not fit in 64 bits.
  static Value as_bits(Builder& code, Value value) {
    const TypeKind kind = GetTypeKind(TypeOf(value));
    if (kind == kFloatType || kind == kDoubleType) {
      value = code.cast(kBitCast, value, integer(kind == kFloatType ? 32 : 64));
    } else if (kind == kPointerType) {
      value = code.cast(kPtrToInt, value, integer(64));
    }
    return bits_of(TypeOf(value)) - 1 < 64 ? code.resize(value, integer(64))
                                           : nullptr;
  }

  void add(Value instruction, Access access) {
    Value root = root_of(access.address);
    if (root != nullptr && is_own(root)) {
      return;
    }
    Value origin = ConstNull(pointer());
    std::int64_t origin_bytes = 0;
    if (root != nullptr && is_shared(root)) {
      origin_bytes = static_bytes(root);
      const bool is_plain_read =
          (access.flags & (Site::kWrites | Site::kRelaxed)) == 0;
      access.flags |= Site::kFromShared | (is_plain_read ? Site::kIsQuiet : 0U);
      origin = root;
    } else if (root != nullptr && is_given(root)) {
      access.flags |= Site::kFromArgument;
      origin = root;
    }
    access.flags |=
        after_barriers_.contains(instruction) ? Site::kAfterBarrier : 0U;
    if ((access.flags & (Site::kWrites | Site::kFromShared)) == Site::kWrites) {
      const bool is_argument = (access.flags & Site::kFromArgument) != 0 &&
                               origin_of(address_in(root)) == arguments_;
      written_.insert(
          is_argument ? offset_of(address_in(root), layout_).value_or(-1) : -1);
    }
    Builder code(instruction);
    Value bits =
        access.value != nullptr ? as_bits(code, access.value) : nullptr;
    access.flags |= bits != nullptr ? Site::kHasBits : 0U;
    const std::string place = place_of(instruction);
    Value& text = places_[place];
    text = text != nullptr ? text : constant_text(module_, place);
    const std::int64_t bytes = constant_of(access.bytes).value_or(0);
    const std::int64_t number = std::ssize(sites_);
    sites_of_[instruction].push_back(number);
    sites_.push_back(
        {access.flags, bytes, static_cast<std::int64_t>(access.alignment),
         origin_bytes, text, root});

    const bool writes = (access.flags & Site::kWrites) != 0;
    if (access.source != nullptr) {
      bits = code.cast(kPtrToInt, as_pointer(code, access.source), integer(64));
    }
    bits = bits != nullptr ? bits : i64(0);
    Values given{
        watcher_,
        i64(number | bytes << 32),
        as_pointer(code, access.address),
        as_pointer(code, origin),
        progress(code),
        writes ? code.freeze(bits) : bits};
    if (bytes == 0) {
      given.push_back(access.bytes);
      code.call("uncuda_note_range", nothing(), given);
      return;
    }
    Value saw_unset = code.call(
        writes ? "uncuda_watch_write" : "uncuda_watch_read", integer(32),
        given);
    if (opcode(instruction) == kLoad &&
        (access.flags & Site::kOnlyMoves) == 0) {
      loads_.push_back(
          {instruction, code.compare(kNe, saw_unset, i32(0)), number});
    }
  }

  Module module_;
  Layout layout_;
  Value arguments_, variables_;
  std::set<Value> after_barriers_;
  Value watcher_ = nullptr, rank_ = nullptr;
  // The thread's two counters.
  Value barriers_ = nullptr, steps_ = nullptr;
  std::map<Metadata, std::int64_t> barrier_numbers_;
  std::vector<Known> sites_;
  std::map<Value, std::vector<std::size_t>> sites_of_;
  std::vector<WatchedLoad> loads_;
  // As in `checks::Sites`, but -1 stands for any other address.
  std::set<std::int64_t> written_;
  std::map<std::string, Value> places_;
};

}  // namespace

void refuse_unwatchable(const Entry& entry) {
  Module module = GetGlobalParent(entry.function);
  if (Reach(module, is_indirect_call).includes(entry.function)) {
    throw std::runtime_error("it calls a function through a pointer");
  }
  const Reach waiting(module, is_wait);
  if (std::ranges::any_of(instructions(entry.function), [&](Value it) {
        return waiting.is_entered_by(it);
      })) {
    throw std::runtime_error("it waits in a recursive function");
  }
}

Watched watch(const Entry& entry, Value variables) {
  const Watching watching(entry.function, variables);
  return {watching.sites(), watching.static_shared_bytes()};
}

}  // namespace uncuda::lowering
