// A cuBLAS or cuBLASLt handle, and matrix products through it.
#pragma once

#include "probe/cublas/device.h"
#include "probe/cublas/gemm.h"
#include "probe/cublas/libraries.h"

namespace uncuda::probe::cublas {

Owned create_handle(const Library& library, Kind kind);

class Runtime {
 public:
  // Throws NoDevice before it looks for the library.
  Runtime(Kind kind, std::span<const std::string> site_packages);
  ~Runtime();

  const Device& device() const {
    return device_;
  }
  const Library& library() const {
    return library_;
  }
  abi::Handle handle() const {
    return handle_.get();
  }
  int version() const {
    return cublas::version(library_, kind_, handle_.get());
  }

  // Waits for the product. Returns C, or nothing if C has a region.
  std::vector<float> multiply(const Gemm& gemm) const;

 private:
  struct Operands {
    Region a;
    Region b;
    Region c;
  };

  void sgemm(const Gemm& gemm, const Shapes& shapes, const Operands& on) const;
  void matmul(const Gemm& gemm, const Shapes& shapes, const Operands& on) const;

  Kind kind_;
  Device device_;
  Library library_;
  Owned handle_;
};

}  // namespace uncuda::probe::cublas
