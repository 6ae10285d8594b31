// Times a kernel beside a peer that computes the same.
#pragma once

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <utility>
#include <vector>

inline void require(bool condition, const char* what) {
  if (!condition) {
    std::fprintf(stderr, "%s\n", what);
    std::exit(1);
  }
}

// A process that is confined to one core goes by its CPU time, which other
// programs hardly disturb.
inline double microseconds_now() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  timespec now{};
  clock_gettime(
      CPU_COUNT(&cores) == 1 ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC,
      &now);
  return 1e6 * now.tv_sec + 1e-3 * now.tv_nsec;
}

template <typename Run>
double microseconds(int repeats, Run run) {
  // Lets the other contender's threads stop spinning, and wakes this one's.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  run();
  const double start = microseconds_now();
  for (int count = 0; count < repeats; ++count)
    run();
  return (microseconds_now() - start) / repeats;
}

// Both write to `output`. Prints the median of 15 alternating rounds.
template <typename Ours, typename Theirs>
void compare(
    const char* name, const char* peer, std::vector<float>& output, Ours ours,
    Theirs theirs) {
  std::fill(output.begin(), output.end(), 0);
  theirs();
  const std::vector<float> expected = output;
  std::fill(output.begin(), output.end(), 0);
  ours();
  const auto is_close = [](float a, float b) {
    return std::fabs(a - b) <= 1e-3f * std::fabs(b) + 1e-6f;
  };
  require(
      std::equal(output.begin(), output.end(), expected.begin(), is_close),
      "wrong result");
  std::vector<std::pair<double, double>> rounds;
  for (int round = 0; round < 15; ++round) {
    const double own = microseconds(3, ours);
    rounds.emplace_back(own / microseconds(3, theirs), own);
  }
  std::sort(rounds.begin(), rounds.end());
  const auto [ratio, time] = rounds[rounds.size() / 2];
  std::printf("%-18s %8.0f us  %5.2fx %s\n", name, time, ratio, peer);
}
