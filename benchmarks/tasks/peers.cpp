// Times the task runtime beside OpenMP, oneTBB and Taskflow, in alternation.
// See docs/reference/tasks.md for how to build it.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <uncuda/tasks/runtime.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <taskflow/taskflow.hpp>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using namespace uncuda::tasks;
using Clock = std::chrono::steady_clock;

constexpr int kThreads = 2;
constexpr int kRounds = 21;
constexpr std::size_t kTasks = 16384;
constexpr std::size_t kWidth = 32;

enum class Shape { kChain, kIndependent, kStencil };

// Writes one cell, from itself and up to three others.
struct Step {
  std::uint64_t* out;
  std::vector<std::uint64_t*> in;
  // For the peers that need their edges declared.
  std::vector<std::size_t> after;

  void operator()() const {
    *out = (*out * 3) + 1 + (in.empty() ? 0 : *in[0] + *in[1] + *in[2]);
  }
};

class Problem {
 public:
  Problem(Shape shape, std::size_t count) : cells_(count) {
    for (std::size_t at = 0; at < count; ++at) {
      Step& step = steps.emplace_back();
      if (shape == Shape::kIndependent) {
        step.out = &cells_[at];
      } else if (shape == Shape::kChain) {
        step.out = cells_.data();
        step.after.assign(at > 0 ? 1 : 0, at - 1);
      } else {
        add_stencil(step, at / kWidth, at % kWidth);
      }
    }
    std::ranges::for_each(steps, [](const Step& step) { step(); });
    expected_ = cells_;
  }

  // Nanoseconds per task. A wrong result ends the program.
  template <typename Run>
  double time(Run run) {
    // Lets the previous contender's threads stop spinning.
    std::this_thread::sleep_for(30ms);
    std::ranges::fill(cells_, 0);
    const auto start = Clock::now();
    run();
    const std::chrono::duration<double, std::nano> took = Clock::now() - start;
    if (cells_ != expected_) {
      std::fputs("wrong result\n", stderr);
      std::_Exit(1);
    }
    return took.count() / static_cast<double>(steps.size());
  }

  std::vector<Step> steps;

 private:
  void add_stencil(Step& step, std::size_t row, std::size_t column) {
    step.out = &cells_[(row % 2 * kWidth) + column];
    for (const std::size_t shift : {kWidth - 1, kWidth, kWidth + 1}) {
      const std::size_t neighbour = (column + shift) % kWidth;
      step.in.push_back(&cells_[((row + 1) % 2 * kWidth) + neighbour]);
      if (row > 0) {
        step.after.push_back(((row - 1) * kWidth) + neighbour);
      }
    }
  }

  std::vector<std::uint64_t> cells_;
  std::vector<std::uint64_t> expected_;
};

void submit_all(const Problem& problem, Submitter& to) {
  for (const Step& step : problem.steps) {
    const auto run = [&step] { step(); };
    const auto& in = step.in;
    if (in.empty()) {
      to.submit({writes(*step.out)}, run);
    } else {
      to.submit(
          {reads(*in[0]), reads(*in[1]), reads(*in[2]), writes(*step.out)},
          run);
    }
  }
}

void run_openmp(const Problem& problem) {
#pragma omp parallel num_threads(kThreads)
#pragma omp single
  for (const Step& each : problem.steps) {
    const Step* step = &each;
    // NOLINTNEXTLINE(bugprone-branch-clone)
    if (step->in.empty()) {
#pragma omp task depend(inout : step->out[0])
      (*step)();
    } else {
      [[maybe_unused]] std::uint64_t* const* in = step->in.data();
#pragma omp task depend(in : in[0][0], in[1][0], in[2][0]) \
    depend(inout : step -> out[0])
      (*step)();
    }
  }
}

// Building the graph is timed, as inferring it is. Destroying it is not.
struct FlowGraph {
  using Message = tbb::flow::continue_msg;

  void build_and_run(const Problem& problem) {
    for (const Step& step : problem.steps) {
      nodes.emplace_back(graph, [&step](const Message&) { step(); });
      for (const std::size_t earlier : step.after) {
        tbb::flow::make_edge(nodes[earlier], nodes.back());
      }
    }
    for (std::size_t at = 0; at < nodes.size(); ++at) {
      if (problem.steps[at].after.empty()) {
        nodes[at].try_put({});
      }
    }
    graph.wait_for_all();
  }

  tbb::flow::graph graph;
  std::deque<tbb::flow::continue_node<Message>> nodes;
};

void build_taskflow(const Problem& problem, tf::Taskflow& flow) {
  std::vector<tf::Task> tasks;
  for (const Step& step : problem.steps) {
    tasks.push_back(flow.emplace([&step] { step(); }));
    for (const std::size_t earlier : step.after) {
      tasks.back().succeed(tasks[earlier]);
    }
  }
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void compare(const char* name, Shape shape, Runtime& runtime) {
  Problem problem(shape, kTasks);
  Problem larger(shape, 10 * kTasks);
  Graph captured;
  submit_all(problem, captured);
  tf::Executor executor(kThreads);
  tf::Taskflow prebuilt;
  build_taskflow(problem, prebuilt);
  const auto infer = [&](Problem& it) {
    return it.time([&] {
      submit_all(it, runtime);
      runtime.drain();
    });
  };

  std::array<std::vector<double>, 6> samples;
  for (int round = 0; round < kRounds; ++round) {
    FlowGraph flow;
    samples[0].push_back(infer(problem));
    samples[1].push_back(infer(larger));
    samples[2].push_back(problem.time([&] { run_openmp(problem); }));
    samples[3].push_back(problem.time([&] { flow.build_and_run(problem); }));
    samples[4].push_back(problem.time([&] { runtime.replay(captured); }));
    samples[5].push_back(problem.time([&] { executor.run(prebuilt).wait(); }));
  }
  std::printf("%-12s", name);
  for (const auto& column : samples) {
    std::printf("%10.0f", median(column));
  }
  std::puts("");
}

void scale(const char* name, Shape shape, Runtime& runtime) {
  Problem problem(shape, kTasks / 4);
  const auto slowly = [](const Step& step) {
    for (const auto end = Clock::now() + 20us; Clock::now() < end;) {
    }
    step();
  };
  std::vector<double> speed_ups;
  for (int round = 0; round < kRounds; ++round) {
    const double serial =
        problem.time([&] { std::ranges::for_each(problem.steps, slowly); });
    speed_ups.push_back(serial / problem.time([&] {
      for (const Step& step : problem.steps) {
        std::vector accesses{writes(*step.out)};
        for (const std::uint64_t* cell : step.in) {
          accesses.push_back(reads(*cell));
        }
        runtime.submit(accesses, [&] { slowly(step); });
      }
      runtime.drain();
    }));
  }
  std::printf("%-12s%10.2fx with 20 us tasks\n", name, median(speed_ups));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape)
int main() {
  const tbb::global_control limit(
      tbb::global_control::max_allowed_parallelism, kThreads);
  Runtime runtime({.threads = kThreads});
  std::printf(
      "%-12s%10s%10s%10s%10s%10s%10s\n", "ns per task", "inferred", "10x tasks",
      "libgomp", "oneTBB", "replay", "Taskflow");
  compare("chain", Shape::kChain, runtime);
  compare("independent", Shape::kIndependent, runtime);
  compare("stencil", Shape::kStencil, runtime);
  scale("independent", Shape::kIndependent, runtime);
  scale("stencil", Shape::kStencil, runtime);
}
