// The CPU runtime, driven from C++ so that the sanitizers see it.
#ifdef TASK_SCENES

#include <doctest/doctest.h>
#include <uncuda/tasks/chip_worker.h>

#include <fstream>
#include <numeric>
#include <random>
#include <sstream>

namespace {

using namespace uncuda::tasks;

ChipCallable scene(const char* name) {
  std::ostringstream binary;
  binary << std::ifstream(TASK_SCENES, std::ios::binary).rdbuf();
  const std::array children{
      ChipCallable::Child{0, CoreCallable::build({}, binary.str())}};
  return ChipCallable::build({}, name, binary.str(), children);
}

void add_matrix(
    ChipStorageTaskArgs& args, std::vector<unsigned>& cells, unsigned columns) {
  const auto rows = static_cast<unsigned>(cells.size() / columns);
  add_tensor(
      args, {reinterpret_cast<std::uint64_t>(cells.data()),
             {rows, columns},
             2,
             DataType::INT32});
}

struct Chip {
  Chip() {
    worker.init();
    worker.set_device(0);
  }

  void run(const char* name, const InterruptionCheck& check = {}) {
    worker.run(scene(name).buffer_ptr(), args, {}, check);
  }

  ChipWorker worker;
  ChipStorageTaskArgs args;
};

}  // namespace

TEST_CASE_FIXTURE(
    Chip, "random rectangles match serial execution, run or replayed") {
  std::mt19937 random(1);
  std::vector<unsigned> cells(256);
  std::vector<unsigned> plan(800);
  add_matrix(args, cells, 16);
  add_matrix(args, plan, 8);
  const ChipCallable rectangles = scene("rectangles");
  for (int round = 0; round < 100; ++round) {
    for (std::size_t at = 0; at < plan.size(); ++at) {
      plan[at] = random() % (at % 4 < 2 ? 7 : 11);
    }
    std::vector<unsigned> expected = cells;
    for (std::size_t task = 0; task < plan.size(); task += 8) {
      const auto each_cell = [&](const unsigned* box, auto visit) {
        for (unsigned at = 0; at < box[0] * box[1]; ++at) {
          visit(expected[(box[2] + at / box[1]) * 16 + box[3] + at % box[1]]);
        }
      };
      unsigned sum = 1;
      each_cell(&plan[task], [&](unsigned cell) { sum += cell; });
      each_cell(
          &plan[task + 4], [&](unsigned& cell) { cell = 3 * cell + sum; });
    }
    if (round % 2 == 0) {
      worker.run(rectangles.buffer_ptr(), args, {});
    } else {
      worker.replay(worker.capture(rectangles.buffer_ptr(), args, {}));
    }
    REQUIRE(cells == expected);
  }
}

TEST_CASE_FIXTURE(Chip, "an output is not reused under its readers") {
  std::vector<unsigned> results(4000);
  add_matrix(args, results, 2);
  run("temporaries");
  std::vector<unsigned> expected(results.size());
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(results == expected);
}

TEST_CASE_FIXTURE(Chip, "blocks run after failed and interrupted runs") {
  std::vector<unsigned> cells(8);
  add_matrix(args, cells, 2);
  add_scalar(args, 0);
  for (args.scalars[0] = 0; args.scalars[0] < 8; ++args.scalars[0]) {
    CHECK_THROWS_AS(run("faults"), std::runtime_error);
  }
  CHECK_THROWS_AS(
      run("stall", [] { throw std::domain_error("stop"); }), std::domain_error);
  cells[0] = 0;
  run("blocks");
  CHECK(cells == std::vector<unsigned>{7, 3, 7, 3, 7, 3, 4, 0});
}

TEST_CASE("a callable is found by its address while it lives") {
  std::optional callable = ChipCallable::build({}, "f", "", {});
  const void* address = callable->buffer_ptr();
  CHECK(ChipCallable::find(address).has_value());
  callable.reset();
  CHECK_FALSE(ChipCallable::find(address).has_value());
}

#endif
