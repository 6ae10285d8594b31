// Each step of the pass, on small functions. Whether whole kernels give right
// results is for tests/python/_cuda_source.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "kernels/engine/compiled.h"
#include "kernels/lowering/bases.h"
#include "kernels/lowering/detours.h"
#include "kernels/lowering/gang_function.h"
#include "kernels/lowering/lockstep.h"
#include "kernels/lowering/meaning.h"
#include "kernels/lowering/shared_memory.h"
#include "kernels/lowering/slots.h"
#include "kernels/lowering/spinning.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

using kernels::Wait;

Module module_with(const std::string& text) {
  load(LLVM_LIBRARY);
  return parse(text);
}

// The body has `%t` for `threadIdx.x`, and the parameters `%x` and `%n`.
Value kernel_with(const std::string& body) {
  return GetNamedFunction(
      module_with(
          R"(
        @threadIdx = external thread_local global [3 x i32]
        @shared = internal thread_local global [64 x i32] zeroinitializer
        declare i32 @uncuda_wait(i32, i32, i32, i32, i32)
        define void @kernel(ptr %arguments) {
        start:
          %t = load i32, ptr @threadIdx
          %x = load ptr, ptr %arguments
          %second = getelementptr i8, ptr %arguments, i64 8
          %n = load i32, ptr %second
          %wide = sext i32 %t to i64
          %own = getelementptr i32, ptr %x, i64 %wide
          )" +
          body + "\nret void\n}"),
      "kernel");
}

const std::string kBarrier =
    "\ncall i32 @uncuda_wait(i32 0, i32 0, i32 0, i32 0, i32 0)\n";

Value named(Value function, std::string_view name) {
  const Values all = instructions(function);
  return *std::ranges::find(all, name, name_of);
}

const Piece& piece_with(const Flow& flow, std::string_view name) {
  return **std::ranges::find_if(flow.pieces, [&](const Piece* piece) {
    return std::ranges::count(piece->code, name, name_of) != 0;
  });
}

std::vector<Wait> waits_in(Value function) {
  std::vector<Wait> kinds;
  for (const Flow flow(function); const Piece* piece : flow.pieces) {
    if (piece->kind == Piece::kWait) {
      kinds.push_back(kind_of_wait(piece->subject).value_or(Wait::kCount));
    }
  }
  return kinds;
}

// What a function of one block returns or stores, or -99 unless a number.
std::int64_t result_of(Value function) {
  run_passes(GetGlobalParent(function), "function(instsimplify)");
  return constant_of(GetOperand(instructions(function)[0], 0)).value_or(-99);
}

// A loop whose counter `%i` starts at `start`, and runs `body` below `%n`.
std::string loop_from(const std::string& start, const std::string& body) {
  return "br label %head\nhead:\n%i = phi i32 [" + start +
         ", %start], [%next, %turn]\n"
         "%more = icmp slt i32 %i, %n\nbr i1 %more, label %turn, label %after\n"
         "turn:\n" +
         body + "\n%next = add i32 %i, 32\nbr label %head\nafter:\n";
}

std::string if_then(const std::string& test, const std::string& body) {
  return "%test = " + test +
         "\nbr i1 %test, label %then, label %after\nthen:\n" + body +
         "\nbr label %after\nafter:\n";
}

}  // namespace

TEST_CASE("what is undefined on the host gets the GPU's meaning") {
  for (const auto& [operation, expected] :
       std::vector<std::pair<std::string, std::int32_t>>{
           {"call i32 @llvm.fptosi.sat.i32.f32(float 1.0e10)", INT32_MAX},
           {"call i32 @llvm.fptosi.sat.i32.f64(double 0x7FF8000000000000)",
            INT32_MIN},
           {"call i32 @llvm.fptoui.sat.i32.f32(float -3.0)", 0},
           {"call i32 @llvm.fptosi.sat.i32.f32(float -2.5)", -2},
           {"shl i32 1, 32", 0},
           {"ashr i32 -8, 40", -1},
           {"udiv i32 7, 0", -1},
           {"sdiv i32 -2147483648, -1", INT32_MIN},
           {"sdiv i32 7, -1", -7},
           {"srem i32 -2147483648, -1", 0}}) {
    Module module = module_with(
        "define i32 @f() {\n%result = " + operation + "\nret i32 %result\n}");
    give_gpu_meaning(module);
    CHECK_MESSAGE(result_of(functions(module)[0]) == expected, operation);
  }
}

TEST_CASE("a loop comes whole, before what follows any of its exits") {
  const Flow flow(kernel_with(R"(
      br label %head
    head:
      %odd = trunc i32 %t to i1
      br i1 %odd, label %other, label %back
    back:
      %inside = add i32 %t, 1
      br label %head
    other:
      br i1 %odd, label %after, label %back
    after:
      %outside = add i32 %t, 2)"));
  REQUIRE(flow.loops.size() == 1);
  CHECK(piece_with(flow, "inside").depth == 1);
  CHECK(flow.loops[0].pieces.back()->order < piece_with(flow, "outside").order);
  CHECK(
      piece_with(flow, "inside").dominator ==
      flow.loops[0].header->successors[0]);
}

TEST_CASE("shapes follow the arithmetic on indices") {
  Value kernel = kernel_with(R"(
      %falling = mul i32 %t, -3
      %warp = lshr i32 %t, 5
      %lane = urem i32 %t, 32
      %parity = and i32 %t, 1
      %scaled = mul i32 %t, %n
      %row = sdiv i32 %t, %n
      %flag = load i32, ptr %x
      %value = load i32, ptr %own)");
  const Plan plan(kernel);
  const auto shape = [&](const char* name) {
    return plan.shapes[named(kernel, name)];
  };
  CHECK(shape("n") == Shape{Shape::kFixed});
  CHECK(shape("own") == Shape{Shape::kLinear, 4});
  CHECK(shape("falling") == Shape{Shape::kLinear, -3});
  CHECK(shape("lane") == Shape{Shape::kLinear, 1});
  for (const char* common : {"warp", "row", "flag"}) {
    CHECK(shape(common) == Shape{Shape::kLinear, 0});
  }
  for (const char* varying : {"parity", "scaled", "value"}) {
    CHECK(shape(varying).varies());
  }
}

TEST_CASE("a gang splits just where a comparison changes or wraps around") {
  std::mt19937 random(1);
  constexpr std::array kTests{"eq",  "ne",  "ugt", "uge", "ult",
                              "ule", "sgt", "sge", "slt", "sle"};
  const auto holds =
      [](unsigned test, std::uint8_t left, std::uint8_t right) {
        const unsigned bias = test < 6 ? 0 : 0x80;
        const auto order = (left ^ bias) <=> (right ^ bias);
        return std::array{
            order == 0, order != 0, order > 0,
            order >= 0, order < 0,  order <= 0}[test < 6 ? test : test - 4];
      };
  for (int round = 0; round < 300; ++round) {
    const unsigned test = random() % kTests.size();
    const int stride = std::array{1, -1, 3, -2}[random() % 4];
    const auto base = static_cast<std::int8_t>(random());
    const auto bound = static_cast<std::int8_t>(base + (random() % 9) - 4);
    const bool is_swapped = random() % 2 == 0;
    const std::string given = std::to_string(bound);
    std::ostringstream body;
    body << "%byte = trunc i32 %t to i8\n%moving = mul i8 %byte, " << stride
         << "\n%test = icmp " << kTests[test] << " i8 "
         << (is_swapped ? given + ", %moving" : "%moving, " + given);
    Value kernel = kernel_with(body.str());
    const Plan plan(kernel);
    Value function =
        AddFunction(GetGlobalParent(kernel), "f", signature(nothing(), {}));
    Builder code(AppendBasicBlockInContext(context(), function, ""));
    const Translation fixed;
    Bases bases(code, plan, fixed, i64(0));
    bases.set(named(kernel, "moving"), number(integer(8), base));
    bases.decide(named(kernel, "test"));
    code.store(
        bases.further(), GetNamedGlobal(GetGlobalParent(kernel), "shared"));
    BuildRetVoid(code);
    const std::int64_t further = result_of(function);
    const auto for_thread = [&](std::int64_t rank) {
      const auto moving = static_cast<std::uint8_t>(base + (rank * stride));
      return is_swapped ? holds(test, bound, moving)
                        : holds(test, moving, bound);
    };
    REQUIRE(further >= 0);
    for (std::int64_t rank = 1; rank <= further; ++rank) {
      REQUIRE(for_thread(rank) == for_thread(0));
    }
    if (std::abs(stride) == 1 && std::abs(bound) > 5 && std::abs(bound) < 120 &&
        further < 5) {
      CHECK(for_thread(further + 1) != for_thread(0));
    }
  }
}

TEST_CASE("threads take turns together only where that suits the memory") {
  const std::string access = R"(
      %index = sext i32 %at to i64
      %place = getelementptr i32, ptr %x, i64 %index
      store i32 0, ptr %place)";
  const Plan strided(
      kernel_with(loop_from("%t", "%at = add i32 %i, 0" + access)));
  CHECK(!piece_with(strided.flow, "place").is_inner);
  const Plan by_rows(kernel_with(loop_from(
      "0", "%row = mul i32 %t, %n\n%at = add i32 %row, %i" + access)));
  CHECK(piece_with(by_rows.flow, "place").is_inner);
  std::string triangle = loop_from("%t", "%at = add i32 %i, 0" + access);
  const Plan ragged(
      kernel_with(triangle.replace(triangle.find("%i, 32"), 6, "%i, 1")));
  CHECK(piece_with(ragged.flow, "place").is_inner);
}

TEST_CASE("a branch on data is each thread's own, unless it has a wait") {
  const auto is_inner = [](const std::string& body) {
    const Plan plan(kernel_with(
        "%value = load i32, ptr %own\n" +
        if_then("icmp eq i32 %value, 0", "%inside = add i32 %t, 1\n" + body)));
    return piece_with(plan.flow, "inside").is_inner;
  };
  CHECK(is_inner("store i32 %inside, ptr %own"));
  CHECK(!is_inner(kBarrier));
}

TEST_CASE("a common load is not made before a store that precedes it") {
  const Plan plan(kernel_with(R"(
      %early = load i32, ptr %x
      store i32 %early, ptr %own
      %late = load i32, ptr %x
      store i32 %late, ptr @shared)"));
  CHECK(
      &plan.stretch_of(&piece_with(plan.flow, "early")) !=
      &plan.stretch_of(&piece_with(plan.flow, "late")));
}

TEST_CASE("values share a slot unless they live at the same time") {
  Value kernel = kernel_with(
      "%a = load i32, ptr %own\n%b = add i32 %a, 1" + kBarrier +
      "%c = mul i32 %a, %b\n%d = add i32 %c, 1" + kBarrier +
      "store i32 %d, ptr %own");
  const Plan plan(kernel);
  const Slots slots(plan);
  const auto slot = [&](const char* name) {
    return slots[named(kernel, name)];
  };
  CHECK(slot("a") != slot("b"));
  CHECK(slot("c") == kernels::kNoSlot);
  CHECK(slot("d") == slot("a"));
  CHECK(slot("own") == kernels::kNoSlot);
  CHECK(write_gang_function(plan, "gangs").slot_bytes == slots.bytes());
  CHECK_NOTHROW(verify(GetGlobalParent(kernel), "the test"));
}

TEST_CASE("a short branch is a detour, unless its ways differ in an index") {
  const std::string branch =
      if_then("icmp slt i32 %t, %n", "store i32 0, ptr %own");
  const Plan plain(kernel_with(branch + kBarrier));
  CHECK(find_detours(plain).size() == 3);
  write_gang_function(plain, "gangs");
  CHECK_NOTHROW(verify(GetGlobalParent(plain.function), "the test"));
  const Plan differing(kernel_with(
      branch + "%way = phi i32 [0, %start], [1, %then]" + kBarrier +
      "store i32 %way, ptr %own"));
  CHECK(find_detours(differing).empty());
}

TEST_CASE("waits are added where programs count on a GPU's timing") {
  const auto added = [](const std::string& body) {
    Value kernel = kernel_with(body);
    keep_in_step(kernel);
    return waits_in(kernel);
  };
  const std::string read = kBarrier + "%result = load i32, ptr @shared\n";
  const std::string reuse = "store i32 %result, ptr @shared";
  CHECK(added(read + reuse) == std::vector{Wait::kBarrier, Wait::kYield});
  const std::string guarded = kBarrier + reuse;
  CHECK(added(read + guarded) == std::vector(2, Wait::kBarrier));
  CHECK(
      added(
          "%old = load volatile i32, ptr %x\nstore volatile i32 %old, ptr "
          "%own") == std::vector(3, Wait::kConverge));
  CHECK(added(R"(
      br label %again
    again:
      %flag = atomicrmw add ptr %x, i32 0 monotonic
      %is_set = icmp ne i32 %flag, 0
      br i1 %is_set, label %after, label %again
    after:)") == std::vector{Wait::kSpin});
}

TEST_CASE("a lock is told from an update by compare-and-swap") {
  const auto spins = [](const std::string& expected) {
    return spins_on_lock(kernel_with(loop_from(
        "0", "%old = cmpxchg ptr %x, i32 " + expected +
                 ", i32 1 acq_rel monotonic\n"
                 "%seen = extractvalue {i32, i1} %old, 0")));
  };
  CHECK(spins("0"));
  CHECK(!spins("%i"));
}

TEST_CASE("kernels' own shared variables overlap, and no others") {
  Module module = module_with(R"(
      @common = internal thread_local global [100 x i8] zeroinitializer
      @a = internal thread_local global [100 x i8] zeroinitializer
      @b = internal thread_local global [100 x i8] zeroinitializer
      declare void @use(ptr, ptr)
      define void @first() {
        call void @use(ptr @a, ptr @common)
        ret void
      }
      define void @second() {
        call void @use(ptr @b, ptr @common)
        ret void
      })");
  const Values all = functions(module);
  lay_out_shared(module, {all[1], all[2]}, false);
  const auto offset = [&](std::size_t function, unsigned operand) {
    Value address = GetOperand(instructions(all[function])[0], operand);
    return offset_of(address, GetModuleDataLayout(module)).value_or(0);
  };
  CHECK(globals(module).size() == 1);
  CHECK(offset(1, 1) > 0);
  CHECK(offset(1, 0) >= offset(1, 1) + 100);
  CHECK(offset(1, 0) == offset(2, 0));
}

TEST_CASE("kernels are named as the source has them") {
  CHECK(readable("_Z5scaleIfLi2EEvPT_.thread") == "scale<float, 2>");
  CHECK(readable("_ZN12_GLOBAL__N_14fillEPFvvE") == "fill");
  CHECK(readable("plain") == "plain");
  CHECK(without_stub_prefix("__device_stub__plain") == "plain");
  CHECK(without_stub_prefix("_ZN2v116__device_stub__kEPi") == "_ZN2v11kEPi");
  const std::string name(100, 'k');
  CHECK(
      without_stub_prefix("_Z115__device_stub__" + name + "v") ==
      "_Z100" + name + "v");
}

}  // namespace uncuda::lowering
