// cuBLASLt's descriptors, and the products that they describe. The library
// takes almost any value in a descriptor, so these check values themselves and
// throw std::invalid_argument.
#pragma once

#include <vector>

#include "probe/cublas/calls.h"
#include "probe/cublas/shape.h"

namespace uncuda::probe::cublas::lt {

class Operation {
 public:
  Operation(const Library& library, int compute_type, int scale_type);

  void set(int attribute, std::int32_t value);

  abi::Handle handle() const {
    return handle_.get();
  }

 private:
  friend struct Product;

  Library library_;
  Owned handle_;
  int scale_type_;
  bool transposes_a_ = false;
  bool transposes_b_ = false;
};

class Layout {
 public:
  Layout(const Library& library, const Shape& shape);

  abi::Handle handle() const {
    return handle_.get();
  }
  const Shape& shape() const {
    return shape_;
  }

 private:
  Shape shape_;
  Owned handle_;
};

class Preference {
 public:
  Preference(const Library& library, std::uint64_t max_workspace_bytes);

  void set_max_workspace_bytes(std::uint64_t bytes) const;

  abi::Handle handle() const {
    return handle_.get();
  }

 private:
  Library library_;
  Owned handle_;
};

struct Selection {
  // Never empty.
  std::vector<abi::Heuristic> best_first;
  // What cublasLtMatmulAlgoCheck said of the first.
  abi::Heuristic check;
};

struct Operands {
  double alpha;
  double beta;
  Region a;
  Region b;
  Region c;
  Region d;
  Region workspace;
  std::size_t workspace_bytes;
  abi::Handle stream;
};

// D = alpha op(A) op(B) + beta C. The handle's context must be current.
struct Product {
  const Library& library;
  abi::Handle handle;
  const Operation& operation;
  const Layout& a;
  const Layout& b;
  const Layout& c;
  const Layout& d;

  // At most `count` algorithms. Throws std::runtime_error if there is none.
  Selection select(const Preference& preference, std::int64_t count) const;
  // It does not wait for the result.
  void start(const abi::Heuristic& chosen, const Operands& on) const;

 private:
  void check_shapes() const;
};

}  // namespace uncuda::probe::cublas::lt
