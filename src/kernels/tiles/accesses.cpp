// Moves tiles to and from memory, by whole rows wherever it can.
#include <uncuda/kernels/tiles.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

namespace uncuda::tiles {
namespace {

void* memory_at(U64 address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The next row is usually next, and can arrive while this one is computed.
void prefetch(U64 address, I64 bytes) {
  constexpr I64 kLine = 64;
  constexpr I64 kMost = 4096;
  for (I64 at = 0; at < std::min(bytes, kMost); at += kLine) {
    __builtin_prefetch(memory_at(address + at), 0, 2);
  }
}

// Offsets that a kernel has computed, as by `%`, are often evenly spaced.
bool are_even(const I64* offsets, I64 begin, I64 end, I64 step) {
  I64 differs = 0;
  for (I64 at = begin + 1; at < end; ++at) {
    differs |= offsets[at] ^
               static_cast<I64>(static_cast<U64>(offsets[at - 1]) + step);
  }
  return differs == 0;
}

// Addresses of elements that are masked out may be anything, so they wrap.
U64 offset_at(const Axis& axis, I64 at) {
  return (static_cast<U64>(at) * axis.stride) +
         (axis.offsets != nullptr ? axis.offsets[at] : 0);
}

void fold_even_offsets(Axis& axis, U64& address) {
  if (axis.offsets == nullptr || axis.end - axis.begin < 2) {
    return;
  }
  const U64 first = axis.offsets[axis.begin];
  const U64 step = axis.offsets[axis.begin + 1] - first;
  if (are_even(axis.offsets, axis.begin, axis.end, static_cast<I64>(step))) {
    address += first - (axis.begin * step);
    axis.stride = static_cast<I64>(axis.stride + step);
    axis.offsets = nullptr;
  }
}

// As many elements as fill 16 bytes, squared.
template <typename T>
struct Square {
  static constexpr std::size_t kSide = 16 / sizeof(T);
  using Row [[gnu::vector_size(16)]] = T;

  template <std::size_t kFrom, std::size_t... kAt>
  static Row zip(Row even, Row odd, std::index_sequence<kAt...> /*places*/) {
    return Row{(kAt % 2 == 0 ? even : odd)[kFrom + (kAt / 2)]...};
  }

  static void transpose(U64 from, U64 from_step, U64 to, U64 to_step) {
    struct Held {
      Row row;
    };
    std::array<Held, kSide> rows;
    for (std::size_t at = 0; at < kSide; ++at) {
      std::memcpy(&rows[at], memory_at(from + (at * from_step)), 16);
    }
#pragma GCC unroll 4
    for (std::size_t round = 1; round < kSide; round *= 2) {
      const auto before = rows;
      constexpr std::make_index_sequence<kSide> kPlaces;
      for (std::size_t at = 0; at < kSide / 2; ++at) {
        const Row even = before[at].row;
        const Row odd = before[at + (kSide / 2)].row;
        rows[2 * at].row = zip<0>(even, odd, kPlaces);
        rows[(2 * at) + 1].row = zip<kSide / 2>(even, odd, kPlaces);
      }
    }
    for (std::size_t at = 0; at < kSide; ++at) {
      std::memcpy(memory_at(to + (at * to_step)), &rows[at], 16);
    }
  }
};

template <typename T, bool kLoads>
class Mover {
 public:
  Mover(const Access& access, void* tile, bool has_other, U64 other)
      : access_(access),
        tile_(static_cast<T*>(tile)),
        has_other_(has_other),
        other_(static_cast<T>(other)) {}

  void run() const {
    U64 address = access_.address;
    I64 size = 1;
    for (Axis& axis : std::span(access_.axes, access_.rank)) {
      axis.end = std::max(axis.begin, axis.end);
      fold_even_offsets(axis, address);
      size *= axis.size;
    }
    walk(access_.axes, address, 0, size);
    if (const Axis& row = *access_.axes;
        access_.rank == 1 && row.stride == kBytes) {
      prefetch(address + (row.end * kBytes), (row.end - row.begin) * kBytes);
    }
  }

 private:
  static constexpr I64 kBytes = sizeof(T);

  void move(U64 address, I64 at, I64 count) const {
    if constexpr (kLoads) {
      std::memcpy(tile_ + at, memory_at(address), count * kBytes);
    } else {
      std::memcpy(memory_at(address), tile_ + at, count * kBytes);
    }
  }

  void fill(I64 begin, I64 end) const {
    if (kLoads && has_other_) {
      std::fill(tile_ + begin, tile_ + end, other_);
    }
  }

  void walk(const Axis* axis, U64 address, I64 at, I64 size) const {
    const I64 inner = size / axis->size;
    fill(at, at + (axis->begin * inner));
    fill(at + (axis->end * inner), at + size);
    const I64 left = access_.axes + access_.rank - axis;
    if (left == 1) {
      move_row(*axis, address, at);
    } else if (left == 2 && has_plain_rows(axis[1])) {
      move_matrix(axis[0], axis[1], address, at);
    } else {
      for (I64 place = axis->begin; place < axis->end; ++place) {
        walk(
            axis + 1, address + offset_at(*axis, place), at + (place * inner),
            inner);
      }
    }
  }

  bool has_plain_rows(const Axis& last) const {
    return last.offsets == nullptr && access_.offsets == nullptr &&
           access_.mask == nullptr;
  }

  void move_row(const Axis& axis, U64 address, I64 at) const {
    const I64 count = axis.end - axis.begin;
    const U8* mask = access_.mask != nullptr ? access_.mask + at : nullptr;
    const I64* offsets =
        access_.offsets != nullptr ? access_.offsets + at : nullptr;
    if (mask != nullptr &&
        std::memchr(mask + axis.begin, 0, count) == nullptr) {
      mask = nullptr;
    }
    const auto address_of = [&](I64 place) {
      return address + offset_at(axis, place) +
             (offsets != nullptr ? offsets[place] : 0);
    };
    if (count != 0 && mask == nullptr && axis.offsets == nullptr &&
        (offsets != nullptr
             ? are_even(offsets, axis.begin, axis.end, kBytes - axis.stride)
             : axis.stride == kBytes)) {
      move(address_of(axis.begin), at + axis.begin, count);
      return;
    }
    for (I64 place = axis.begin; place < axis.end; ++place) {
      if (mask == nullptr || mask[place] != 0) {
        move(address_of(place), at + place, 1);
      } else {
        fill(at + place, at + place + 1);
      }
    }
  }

  void move_matrix(
      const Axis& rows, const Axis& columns, U64 address, I64 at) const {
    constexpr I64 kSide = Square<T>::kSide;
    const bool is_transposed = rows.offsets == nullptr &&
                               rows.stride == kBytes &&
                               columns.stride != kBytes;
    const I64 height =
        is_transposed ? (rows.end - rows.begin) / kSide * kSide : 0;
    const I64 width = (columns.end - columns.begin) / kSide * kSide;
    for (I64 column = columns.begin;
         height != 0 && column < columns.begin + width; column += kSide) {
      for (I64 row = rows.begin; row < rows.begin + height; row += kSide) {
        const U64 outside =
            address + (row * kBytes) + offset_at(columns, column);
        const auto inside =
            reinterpret_cast<U64>(tile_ + at + (row * columns.size) + column);
        if constexpr (kLoads) {
          Square<T>::transpose(
              outside, columns.stride, inside, columns.size * kBytes);
        } else {
          Square<T>::transpose(
              inside, columns.size * kBytes, outside, columns.stride);
        }
      }
    }
    for (I64 row = rows.begin; row < rows.end; ++row) {
      const I64 first = at + (row * columns.size);
      fill(first, first + columns.begin);
      fill(first + columns.end, first + columns.size);
      Axis left = columns;
      left.begin += row < rows.begin + height ? width : 0;
      move_row(left, address + offset_at(rows, row), first);
    }
  }

  const Access& access_;
  T* tile_;
  bool has_other_;
  T other_;
};

template <bool kLoads>
void move_tile(const Access& access, void* tile, bool has_other, U64 other) {
  switch (access.element_bytes) {
    case 1:
      Mover<U8, kLoads>(access, tile, has_other, other).run();
      break;
    case 2:
      Mover<U16, kLoads>(access, tile, has_other, other).run();
      break;
    case 4:
      Mover<U32, kLoads>(access, tile, has_other, other).run();
      break;
    default:
      Mover<U64, kLoads>(access, tile, has_other, other).run();
  }
}

// Tells of neighbouring elements together.
class TileWatch {
 public:
  TileWatch(const Access& access, const void* tile, U32 site)
      : access_(access), tile_(static_cast<const char*>(tile)), site_(site) {}

  void run() {
    I64 size = 1;
    for (const Axis& axis : std::span(access_.axes, access_.rank)) {
      size *= axis.size;
    }
    walk(access_.axes, access_.address, 0, size);
    add(0, -1, 0);
  }

 private:
  void add(U64 address, I64 at, I64 count) {
    const I64 each = access_.element_bytes;
    if (address != first_ + (count_ * each) || at != at_ + count_) {
      watch_element(
          static_cast<I64>(first_), count_ * each,
          tile_ != nullptr ? tile_ + (at_ * each) : nullptr, site_);
      first_ = address;
      at_ = at;
      count_ = 0;
    }
    count_ += count;
  }

  void walk(const Axis* axis, U64 address, I64 at, I64 size) {
    const I64 inner = size / axis->size;
    const bool is_last = axis + 1 == access_.axes + access_.rank;
    if (is_last && axis->stride == access_.element_bytes &&
        axis->offsets == nullptr && access_.offsets == nullptr &&
        access_.mask == nullptr) {
      add(address + offset_at(*axis, axis->begin), at + axis->begin,
          std::max<I64>(axis->end - axis->begin, 0));
      return;
    }
    for (I64 place = axis->begin; place < axis->end; ++place) {
      const U64 own = address + offset_at(*axis, place);
      if (!is_last) {
        walk(axis + 1, own, at + (place * inner), inner);
      } else if (access_.mask == nullptr || access_.mask[at + place] != 0) {
        add(own +
                (access_.offsets != nullptr ? access_.offsets[at + place] : 0),
            at + place, 1);
      }
    }
  }

  const Access& access_;
  const char* tile_;
  U32 site_;
  // The run that has not been told yet, and its place in the tile.
  U64 first_ = 0;
  I64 at_ = 0, count_ = 0;
};

}  // namespace

void watch_tile(const Access& access, const void* tile, U32 site) {
  TileWatch(access, tile, site).run();
}

void load_tile(const Access& access, void* tile, bool has_other, U64 other) {
  move_tile<true>(access, tile, has_other, other);
}

void store_tile(const Access& access, const void* tile) {
  move_tile<false>(access, const_cast<void*>(tile), false, 0);
}

}  // namespace uncuda::tiles
