#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <fstream>
#include <string>
#include <thread>

#include "redirect/rebinding.h"

extern "C" int call_lazy();
extern "C" int call_now();

namespace {

using namespace uncuda::redirect;

int replacement() {
  return 2;
}

std::array<Hook, 1> hook_for(std::string_view callers) {
  return {{{"stand_in_answer", reinterpret_cast<void*>(replacement), callers}}};
}

std::string mappings_of(const std::string& library) {
  std::ifstream maps("/proc/self/maps");
  std::string found;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(library) != std::string::npos) {
      found += line + '\n';
    }
  }
  return found;
}

}  // namespace

TEST_CASE("lazy and read-only slots are rebound, and restored") {
  {
    const Rebinding rebinding(hook_for("libcaller"));
    CHECK(rebinding.slot_count() == 2);
    CHECK(call_lazy() == 2);
    CHECK(call_now() == 2);
  }
  CHECK(call_lazy() == 1);
  CHECK(call_now() == 1);
}

TEST_CASE("only the named callers are rebound") {
  const Rebinding rebinding(hook_for("libcaller_now"));
  CHECK(call_lazy() == 1);
  CHECK(call_now() == 2);
}

TEST_CASE("page protection is put back") {
  const std::string before = mappings_of("libcaller_now");
  REQUIRE_FALSE(before.empty());
  const Rebinding rebinding(hook_for("libcaller_now"));
  CHECK(mappings_of("libcaller_now") == before);
}

TEST_CASE("every loaded object can be scanned") {
  const std::array<Hook, 1> absent{{{"no_such_symbol", nullptr, ""}}};
  CHECK(Rebinding(absent).slot_count() == 0);
}

TEST_CASE("symbols are found through a library's dependencies") {
  auto* answer = reinterpret_cast<int (*)()>(
      find_symbol("libcaller_now", "stand_in_answer"));
  REQUIRE((answer != nullptr));
  CHECK(answer() == 1);
  CHECK(find_symbol("libcaller_now", "no_such_symbol") == nullptr);
  CHECK(find_symbol("libabsent", "stand_in_answer") == nullptr);
}

TEST_CASE("a thread may keep calling while slots change") {
  std::atomic<int> strange_answers = 0;
  {
    const std::jthread caller([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const int answer = call_now();
        strange_answers += answer != 1 && answer != 2;
      }
    });
    for (int cycle = 0; cycle < 200; ++cycle) {
      const Rebinding rebinding(hook_for("libcaller_now"));
    }
  }
  CHECK(strange_answers == 0);
}
