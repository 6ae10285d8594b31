#include "kernels/libraries/random_streams.h"

#include <uncuda/cuda/curand_kernel.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "kernels/libraries/sobol.h"

namespace uncuda::kernels::random {
namespace {

using Philox = curandStatePhilox4_32_10;

struct Twister : std::mt19937 {
  friend unsigned curand(Twister* state) {
    return static_cast<unsigned>((*state)());
  }
};

// What a stream gives when it is its turn.
template <typename T, typename State>
auto uniforms(State* state) {
  if constexpr (std::is_same_v<State, Philox> && sizeof(T) == 8) {
    return std::bit_cast<std::array<T, 4>>(curand_uniform4_double(state));
  } else if constexpr (std::is_same_v<State, Philox>) {
    return std::bit_cast<std::array<T, 4>>(curand_uniform4(state));
  } else if constexpr (sizeof(T) == 8) {
    return std::array{curand_uniform_double(state)};
  } else {
    return std::array{curand_uniform(state)};
  }
}

template <typename T, typename State>
auto normals(State* state) {
  if constexpr (kIsSobol<State>) {
    return std::array{normal_of_point<T>(curand(state))};
  } else if constexpr (std::is_same_v<State, Philox> && sizeof(T) == 8) {
    return std::bit_cast<std::array<T, 4>>(curand_normal4_double(state));
  } else if constexpr (std::is_same_v<State, Philox>) {
    return std::bit_cast<std::array<T, 4>>(curand_normal4(state));
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<std::array<T, 2>>(curand_normal2_double(state));
  } else {
    return std::bit_cast<std::array<T, 2>>(curand_normal2(state));
  }
}

template <typename State>
auto bits(State* state) {
  if constexpr (std::is_same_v<State, Philox>) {
    return std::bit_cast<std::array<unsigned, 4>>(curand4(state));
  } else {
    return std::array{curand(state)};
  }
}

// Calls `spread` with a function that draws from a state as `request` asks.
template <typename State, typename Spread>
void with_draw(const Request& request, const Spread& spread) {
  const auto reals = [&]<typename T>(T) {
    if (request.distribution == kUniform) {
      spread(uniforms<T, State>);
      return;
    }
    spread([&request](State* state) {
      auto values = normals<T>(state);
      for (T& value : values) {
        value = static_cast<T>(request.mean) +
                (static_cast<T>(request.deviation) * value);
        value = request.distribution == kLogNormal ? std::exp(value) : value;
      }
      return values;
    });
  };
  if (request.distribution == kBits) {
    spread(bits<State>);
  } else if (request.distribution == kPoisson) {
    spread([&request](State* state) {
      const auto shares = uniforms<double>(state);
      std::array<unsigned, shares.size()> counts;
      std::ranges::transform(shares, counts.begin(), [&](double share) {
        return poisson_quantile(share, request.mean);
      });
      return counts;
    });
  } else if (request.is_wide) {
    reals(0.0);
  } else {
    reals(0.0F);
  }
}

// Subsequences take turns, as cuRAND's threads do.
template <typename State>
class Interleaved : public Source {
 public:
  Interleaved(const Settings& settings, std::size_t streams)
      : states_(streams) {
    if constexpr (std::is_same_v<State, Twister>) {
      states_[0].seed(settings.seed);
    } else {
      constexpr Count kEach = std::is_same_v<State, Philox> ? 4 : 1;
      const Count turns = settings.offset / kEach;
      next_ = turns % streams;
      taken_ = settings.offset % kEach;
      for (std::size_t at = 0; at < streams; ++at) {
        const Count own = (turns / streams) + (at < next_ ? 1 : 0);
        curand_init(settings.seed, at, own * kEach, &states_[at]);
      }
    }
  }

  void fill(const Request& request) override {
    with_draw<State>(request, [&](const auto& draw) {
      using Values = decltype(draw(nullptr));
      constexpr std::size_t kEach = std::tuple_size_v<Values>;
      auto* out = static_cast<Values::value_type*>(request.out);
      taken_ %= kEach;
      for (std::size_t left = request.count; left != 0;) {
        const std::size_t count = std::min(left, kEach - taken_);
        if (taken_ + count < kEach) {
          // The rest of this turn is for the next request.
          State copy = states_[next_];
          std::copy_n(draw(&copy).begin() + taken_, count, out);
          taken_ += count;
          return;
        }
        const Values values = draw(&states_[next_]);
        out = std::copy(values.begin() + taken_, values.end(), out);
        left -= count;
        taken_ = 0;
        next_ = next_ + 1 == states_.size() ? 0 : next_ + 1;
      }
    });
  }

 private:
  std::vector<State> states_;
  std::size_t next_ = 0;
  // How many values of that stream's turn have been given out.
  std::size_t taken_ = 0;
};

// All the values of one dimension come before those of the next.
template <typename Word>
class Quasi : public Source {
 public:
  Quasi(const Settings& settings, bool is_scrambled)
      : states_(settings.dimensions) {
    const auto& table = SobolTable<Word>::get(is_scrambled);
    for (std::size_t at = 0; at < states_.size(); ++at) {
      states_[at].start(
          &table.directions[at * Sobol<Word>::kBits], table.shifts[at],
          static_cast<Word>(settings.offset));
    }
  }

  void fill(const Request& request) override {
    with_draw<Sobol<Word>>(request, [&](const auto& draw) {
      auto* out =
          static_cast<decltype(draw(nullptr))::value_type*>(request.out);
      for (Sobol<Word>& state : states_) {
        out = std::generate_n(out, request.count / states_.size(), [&] {
          return draw(&state)[0];
        });
      }
    });
  }

 private:
  std::vector<Sobol<Word>> states_;
};

}  // namespace

// With these numbers of streams, the results are those of cuRAND's
// orderings.
std::shared_ptr<Source> Source::make(const Settings& settings) {
  const curandRngType_t type = settings.type;
  switch (type) {
    case CURAND_RNG_PSEUDO_XORWOW:
      return std::make_shared<Interleaved<curandState>>(settings, 4096);
    case CURAND_RNG_PSEUDO_MRG32K3A:
      return std::make_shared<Interleaved<curandStateMRG32k3a>>(
          settings,
          settings.ordering == CURAND_ORDERING_PSEUDO_LEGACY ? 4096 : 81920);
    case CURAND_RNG_PSEUDO_PHILOX4_32_10:
      return std::make_shared<Interleaved<Philox>>(settings, 65536);
    case CURAND_RNG_PSEUDO_MT19937:
      return std::make_shared<Interleaved<Twister>>(settings, 1);
    case CURAND_RNG_QUASI_SOBOL64:
    case CURAND_RNG_QUASI_SCRAMBLED_SOBOL64:
      return std::make_shared<Quasi<Count>>(
          settings, type != CURAND_RNG_QUASI_SOBOL64);
    default:
      return std::make_shared<Quasi<unsigned>>(
          settings, type != CURAND_RNG_QUASI_SOBOL32);
  }
}

}  // namespace uncuda::kernels::random
