#include <doctest/doctest.h>
#include <uncuda/kernels/triton.h>

namespace triton_tests {

using namespace uncuda::triton;

// Adds up rows of `x`, and stores the square of the total in `out`.
constexpr std::string_view kModule = R"(#loc = loc("a.py":1:1)
"builtin.module"() ({
  "tt.func"() <{function_type = (!tt.ptr<f32>, !tt.ptr<f32>, i32) -> (), sym_name = "total", sym_visibility = "public"}> ({
  ^bb0(%x: !tt.ptr<f32> loc("x"(#loc)), %out: !tt.ptr<f32>, %n: i32):
    %0 = "arith.constant"() <{value = 8 : i32}> : () -> i32
    %1 = "arith.constant"() <{value = dense<8> : tensor<8xi32>}> : () -> tensor<8xi32>
    %2 = "arith.constant"() <{value = dense<0.000000e+00> : tensor<8xf32>}> : () -> tensor<8xf32>
    %3 = "tt.make_range"() <{end = 8 : i32, start = 0 : i32}> : () -> tensor<8xi32>
    %4 = "tt.splat"(%x) : (!tt.ptr<f32>) -> tensor<8x!tt.ptr<f32>>
    %5 = "tt.addptr"(%4, %3) : (tensor<8x!tt.ptr<f32>>, tensor<8xi32>) -> tensor<8x!tt.ptr<f32>>
    %6:2 = "scf.for"(%0, %n, %0, %2, %5) ({
    ^bb0(%i: i32, %sum: tensor<8xf32>, %at: tensor<8x!tt.ptr<f32>>):
      %7 = "tt.load"(%at) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 0, 0>}> : (tensor<8x!tt.ptr<f32>>) -> tensor<8xf32>
      %8 = "arith.addf"(%sum, %7) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
      %9 = "tt.addptr"(%at, %1) : (tensor<8x!tt.ptr<f32>>, tensor<8xi32>) -> tensor<8x!tt.ptr<f32>>
      "scf.yield"(%8, %9) : (tensor<8xf32>, tensor<8x!tt.ptr<f32>>) -> ()
    }) : (i32, i32, i32, tensor<8xf32>, tensor<8x!tt.ptr<f32>>) -> (tensor<8xf32>, tensor<8x!tt.ptr<f32>>)
    %10 = "tt.reduce"(%6#0) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %11 = "arith.addf"(%a, %b) : (f32, f32) -> f32
      "tt.reduce.return"(%11) : (f32) -> ()
    }) : (tensor<8xf32>) -> f32
    %12 = "arith.mulf"(%10, %10) : (f32, f32) -> f32 loc(#loc)
    "tt.store"(%out, %12) : (!tt.ptr<f32>, f32) -> ()
    "tt.return"() : () -> ()
  }) {noinline = false} : () -> ()
}) {generic = 0 : i32} : () -> ()
)";

std::string with(const std::string& old, const std::string& other) {
  std::string text(kModule);
  return text.replace(text.find(old), old.size(), other);
}

TEST_CASE(
    "an advancing pointer needs no loop, and only one argument is written") {
  const auto result = translate(kModule);
  CHECK(result.text.find("loop1") != std::string::npos);
  CHECK(result.text.find("loop2") == std::string::npos);
  REQUIRE(result.parameters.size() == 3);
  CHECK(!result.parameters[0].is_written);
  CHECK(result.parameters[1].is_written);
  CHECK(result.parameters[2].type == "i32");
  CHECK(!result.writes_anywhere);
}

TEST_CASE("what Triton's IR has newly is refused by name") {
  CHECK_THROWS_WITH_AS(
      translate(with("arith.mulf", "tt.new")), "the operation tt.new",
      Unsupported);
  CHECK_THROWS_WITH_AS(
      translate(with("%n: i32", "%n: f6E2M3")), "the type f6E2M3", Unsupported);
}

TEST_CASE("IR that is cut short is refused") {
  for (std::size_t size = 0; size < kModule.rfind("-> ()"); size += 7) {
    REQUIRE_THROWS_AS(translate(kModule.substr(0, size)), Unsupported);
  }
}

}  // namespace triton_tests
