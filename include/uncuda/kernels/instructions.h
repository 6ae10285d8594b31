// What a GPU does in one instruction, and device code leaves to the engine. It
// compiles as C++17.
#pragma once

namespace uncuda::kernels {

enum class Rounding { kNearest, kZero, kDown, kUp };
// Of a, b and c, in this order. `kFused` is a * b + c.
enum class Operation { kAdd, kMultiply, kFused, kDivide, kRoot };

__attribute__((const)) float round_towards(
    Rounding rounding, Operation operation, float a, float b = 0, float c = 0);
__attribute__((const)) double round_towards(
    Rounding rounding, Operation operation, double a, double b = 0,
    double c = 0);
__attribute__((const)) float narrow_towards(Rounding rounding, double value);

// `known` is a shared variable of the caller's own library.
__attribute__((pure)) bool is_shared(const void* address, const void* known);

// Of the card.
__attribute__((const)) unsigned multiprocessor_count();

// A block's 16 barriers for some of its threads. Arriving gives the barrier's
// phase, which changes once `expected` have arrived.
unsigned arrive_at_barrier(
    unsigned block_x, unsigned barrier, unsigned arrivals, unsigned expected);
unsigned phase_of_barrier(unsigned barrier);
// The engine calls it before each row of blocks.
void reset_barriers();

}  // namespace uncuda::kernels
