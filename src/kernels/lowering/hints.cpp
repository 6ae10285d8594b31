#include "kernels/lowering/hints.h"

#include <array>

namespace uncuda::lowering {
namespace {

// The C interface cannot make distinct nodes, but it can parse them. A gang is
// often 16 or 32 threads, so longer steps would leave it to scalar code.
constexpr const char* kHints = R"(
  !hints = !{!0, !1, !2}
  !0 = distinct !{!0, !3, !4, !5}
  !1 = distinct !{}
  !2 = !{!"branch_weights", i32 30, i32 1}
  !3 = !{!"llvm.loop.parallel_accesses", !1}
  !4 = !{!"llvm.loop.interleave.count", i32 1}
  !5 = !{!"llvm.loop.unroll.disable"}
)";

Value hint(std::size_t number) {
  static const auto nodes = [] {
    std::array<Value, 3> parsed{};
    GetNamedMetadataOperands(parse(kHints), "hints", parsed.data());
    return parsed;
  }();
  return nodes.at(number);
}

}  // namespace

void end_short_loop(
    Builder& code, Block before, Value counter, Value begin, Value next,
    Value end) {
  add_incoming(counter, begin, before);
  add_incoming(counter, next, code.block());
  Block after = code.new_block("");
  Value branch = BuildCondBr(
      code, code.compare(kNe, next, end), GetInstructionParent(counter), after);
  set_metadata(branch, "llvm.loop", hint(0));
  code.go_to(after);
}

Value mark_independent(Value access) {
  set_metadata(access, "llvm.access.group", hint(1));
  return access;
}

void mark_likely(Value branch) {
  set_metadata(branch, "prof", hint(2));
}

}  // namespace uncuda::lowering
