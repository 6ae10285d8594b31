#include "kernels/libraries/product.h"

#include <uncuda/kernels/engine.h>

#include <algorithm>

#include "kernels/engine/per_thread.h"

namespace uncuda::kernels::blas {
namespace {

// A tile this large spends far longer in the BLAS than on converting its
// inputs.
constexpr Index kLargestSide = 1024;
constexpr Index kSmallestSide = 128;
constexpr Index kPanelElements = Index{1} << 19;
// Of a tile of a sum, which then stays in the cache.
constexpr Index kSumElements = Index{1} << 14;

Index pieces_of(Index whole, Index piece) {
  return (whole + piece - 1) / piece;
}

template <typename T>
class Tile {
 public:
  Tile(const Product& product, Index batch, Region region)
      : product_(product),
        batch_(batch),
        region_(region),
        alpha_(product.alpha.at(batch)),
        beta_(product.beta.at(batch)),
        d_(product.d.at(batch)) {}

  void compute() {
    const bool has_first = !is_zero(alpha_) && (!product_.b || depth() != 0);
    const bool has_second = !is_zero(beta_);
    const T of_first = scale_of(0) * scale_of(1);
    const T of_second = scale_of(2);
    const Matrix c = has_second ? product_.c.at(batch_) : d_;
    if (has_first && is_in_place(c)) {
      multiply(
          alpha_.first<T>() * of_first, beta_.first<T>() * of_second,
          reinterpret_cast<T*>(d_.address(region_.row, region_.column)),
          region_.columns == 1 ? region_.rows : d_.column_step);
      return;
    }
    space_.sums.resize(region_.rows * region_.columns);
    if (!has_first) {
      std::ranges::fill(space_.sums, T{});
    } else if (product_.b) {
      multiply(1, 0, space_.sums.data(), region_.rows);
    } else {
      product_.a.at(batch_).read(region_, space_.sums.data());
    }
    space_.added.resize(region_.rows);
    for (Index at = 0; at < region_.columns; ++at) {
      const Region column{region_.row, region_.column + at, region_.rows, 1};
      T* const sums = &space_.sums[at * column.rows];
      scale(sums, column, alpha_, of_first);
      if (has_second) {
        T* const added = space_.added.data();
        c.read(column, added);
        scale(added, column, beta_, of_second);
        std::transform(sums, sums + column.rows, added, sums, std::plus{});
      }
      if constexpr (std::is_same_v<T, float>) {
        if (product_.finish) {
          product_.finish(batch_, column, sums);
        }
      }
      d_.write(column, sums);
    }
  }

 private:
  struct Space {
    std::vector<T> a, b, sums, added, factors;
  };

  static bool is_zero(const Matrix& factor) {
    return factor.is_uniform() && factor.first<T>() == T{};
  }

  T scale_of(int matrix) const {
    return product_.scales[matrix] != nullptr ? *product_.scales[matrix] : 1;
  }

  Index depth() const {
    return product_.a.columns;
  }

  // Whether the BLAS can do it all.
  bool is_in_place(const Matrix& c) const {
    return product_.b && !product_.finish && alpha_.is_uniform() &&
           beta_.is_uniform() && d_.type == kTypeOf<T> &&
           d_.structure.shape == kGeneral && d_.row_step == 1 &&
           d_.column_step <= INT32_MAX && c.data == d_.data &&
           c.type == d_.type && c.row_step == 1 &&
           c.column_step == d_.column_step;
  }

  void multiply(T alpha, T beta, T* out, Index step) {
    const Matrix a = product_.a.at(batch_);
    const Matrix b = product_.b.value_or(a).at(batch_);
    const Index most = std::min(
        kSumElements, kPanelElements / std::max(region_.rows, region_.columns));
    for (Index at = 0; at < depth(); at += most) {
      const Index count = std::min(most, depth() - at);
      HostBlas<T>::multiply(
          region_.rows, region_.columns, count, alpha,
          panel_of(a, {region_.row, at, region_.rows, count}, space_.a),
          panel_of(b, {at, region_.column, count, region_.columns}, space_.b),
          at == 0 ? beta : T{1}, out, step);
    }
  }

  void scale(T* values, Region column, const Matrix& factor, T by) {
    T* const end = values + column.rows;
    if (!factor.is_uniform()) {
      space_.factors.resize(column.rows);
      factor.read(column, space_.factors.data());
      std::transform(
          values, end, space_.factors.data(), values, std::multiplies{});
    } else {
      by *= factor.first<T>();
    }
    if (by != T{1}) {
      std::transform(values, end, values, [by](T it) { return by * it; });
    }
  }

  const Product& product_;
  Index batch_;
  Region region_;
  Matrix alpha_;
  Matrix beta_;
  Matrix d_;
  Space& space_ = per_thread<Space>();
};

// The size of the tiles. Its rows are a multiple of 8, so that no two tiles
// share a byte of a mask of bits.
Region tile_of(const Product& product) {
  const Matrix& d = product.d;
  if (!product.b) {
    const Index columns = std::clamp<Index>(d.columns, 1, kSmallestSide);
    return {0, 0, kSumElements / columns / 8 * 8, columns};
  }
  Region tile{0, 0, kLargestSide, kLargestSide};
  // Some for each thread, so that all end at about the same time.
  const Index threads = processor_count();
  const Index wanted = threads == 1 ? 1 : 2 * threads;
  while (tile.rows > kSmallestSide &&
         product.batches * pieces_of(d.rows, tile.rows) *
                 pieces_of(d.columns, tile.columns) <
             wanted) {
    (tile.columns == tile.rows ? tile.columns : tile.rows) /= 2;
  }
  return tile;
}

}  // namespace

bool Product::is_valid() const {
  return alpha.is_valid && a.is_valid && (!b || b->is_valid) && beta.is_valid &&
         c.is_valid && d.is_valid && batches >= 0;
}

Job Product::job(const char* name) const {
  const Region tile = tile_of(*this);
  const Index down = pieces_of(d.rows, tile.rows);
  const Index across = pieces_of(d.columns, tile.columns);
  std::vector used{alpha.data, a.data, b.value_or(a).data,
                   beta.data,  c.data, d.data};
  used.insert(used.end(), pointers.begin(), pointers.end());
  return {
      name, used, batches * down * across,
      [product = *this, tile, down, across](Index piece) {
        const Matrix& out = product.d;
        const Index row = piece % down * tile.rows;
        const Index column = piece / down % across * tile.columns;
        const Region region{
            row, column, std::min(tile.rows, out.rows - row),
            std::min(tile.columns, out.columns - column)};
        computing_in(product.type.value_or(out.type), [&]<typename T>(T) {
          Tile<T>(product, piece / down / across, region).compute();
        });
      }};
}

}  // namespace uncuda::kernels::blas
