#include "probe/program/program.h"

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int count, char** words) {
  return uncuda::probe::run_program(
      {words + std::min(count, 1), words + count});
}
