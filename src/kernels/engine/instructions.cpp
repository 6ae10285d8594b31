#include <link.h>
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/instructions.h>

#include <array>
#include <cfenv>
#include <cmath>
#include <span>

namespace uncuda::kernels {
namespace {

// The compiler does not move volatile accesses past the changes of mode.
template <typename Result, typename Real, typename Compute>
Result in_mode(Rounding rounding, Real a, Real b, Real c, Compute compute) {
  constexpr std::array kModes{
      FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const volatile Real x = a;
  const volatile Real y = b;
  const volatile Real z = c;
  std::fesetround(kModes[static_cast<unsigned>(rounding)]);
  const volatile auto result = static_cast<Result>(compute(x, y, z));
  std::fesetround(FE_TONEAREST);
  return result;
}

template <typename Real>
Real compute_in_mode(
    Rounding rounding, Operation operation, Real a, Real b, Real c) {
  return in_mode<Real>(rounding, a, b, c, [operation](Real x, Real y, Real z) {
    switch (operation) {
      case Operation::kAdd:
        return x + y;
      case Operation::kMultiply:
        return x * y;
      case Operation::kFused:
        return std::fma(x, y, z);
      case Operation::kDivide:
        return x / y;
      default:
        return std::sqrt(x);
    }
  });
}

struct Extent {
  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - start < bytes;
  }

  std::uintptr_t start;
  std::size_t bytes;
};

Extent extent_at(const void* start, std::size_t bytes) {
  return {reinterpret_cast<std::uintptr_t>(start), bytes};
}

// The calling thread's copy of one library's thread-local variables.
Extent thread_storage_around(const void* variable) {
  struct Search {
    const void* variable;
    Extent found;
  } search{variable, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* data) {
        auto& [variable, found] = *static_cast<Search*>(data);
        for (const auto& part :
             std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          if (part.p_type == PT_TLS) {
            found = extent_at(library->dlpi_tls_data, part.p_memsz);
          }
        }
        return found.holds(variable) ? 1 : 0;
      },
      &search);
  return search.found;
}

struct NamedBarriers {
  struct Barrier {
    unsigned arrived;
    unsigned phase;
  };

  // A block may end with arrivals that nothing has waited for.
  bool is_used;
  unsigned block_x;
  std::array<Barrier, 16> all;
};

thread_local NamedBarriers named_barriers{};

}  // namespace

float round_towards(
    Rounding rounding, Operation operation, float a, float b, float c) {
  return compute_in_mode(rounding, operation, a, b, c);
}

double round_towards(
    Rounding rounding, Operation operation, double a, double b, double c) {
  return compute_in_mode(rounding, operation, a, b, c);
}

float narrow_towards(Rounding rounding, double value) {
  return in_mode<float>(
      rounding, value, 0.0, 0.0, [](double x, double, double) { return x; });
}

bool is_shared(const void* address, const void* known) {
  thread_local Extent storage{};
  if (!storage.holds(known)) {
    storage = thread_storage_around(known);
  }
  return storage.holds(address) ||
         extent_at(dynamic_shared_memory(), kMaxSharedBytes).holds(address);
}

unsigned arrive_at_barrier(
    unsigned block_x, unsigned barrier, unsigned arrivals, unsigned expected) {
  if (!named_barriers.is_used || named_barriers.block_x != block_x) {
    named_barriers = {true, block_x, {}};
  }
  auto& [arrived, phase] = named_barriers.all[barrier % 16];
  arrived += arrivals;
  if (arrived < expected) {
    return phase;
  }
  arrived = 0;
  return phase++;
}

unsigned phase_of_barrier(unsigned barrier) {
  return named_barriers.all[barrier % 16].phase;
}

void reset_barriers() {
  named_barriers.is_used = false;
}

}  // namespace uncuda::kernels
