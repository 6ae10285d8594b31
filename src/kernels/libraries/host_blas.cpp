#include "kernels/libraries/host_blas.h"

#include <dlfcn.h>
#include <glob.h>

#include <bit>
#include <cstdio>
#include <string>
#include <vector>

namespace uncuda::kernels::blas {
namespace {

// So a pointer to an Index serves a BLAS with integers of either width.
static_assert(std::endian::native == std::endian::little);

class Library {
 public:
  static const Library& get() {
    static const Library library;
    return library;
  }

  // The wheels of NumPy and SciPy rename their functions.
  void* find(const std::string& name, const char* tail = "_") const {
    for (const char* prefix : {"", "scipy_"}) {
      for (const char* suffix : {"", "64_"}) {
        const std::string symbol = prefix + name + tail + suffix;
        if (void* found = handle_ ? dlsym(handle_, symbol.c_str()) : nullptr) {
          return found;
        }
      }
    }
    return nullptr;
  }

 private:
  // torch's own comes first if it is loaded, since it shares torch's threads;
  // and late if not, since it is slow to load.
  Library() {
    if (!(open("libtorch_cpu.so", RTLD_NOLOAD) ||
          open_installed("numpy.libs/lib*openblas*") ||
          open_installed("scipy.libs/lib*openblas*") ||
          open("libopenblas.so.0") || open("libmkl_rt.so.2") ||
          open("/System/Library/Frameworks/Accelerate.framework/Accelerate") ||
          open_installed("torch/lib/libtorch_cpu.so") ||
          open("libblas.so.3"))) {
      std::fputs(
          "uncuda: cuBLAS will be slow, since no BLAS was found; run `pip "
          "install numpy` beside uncuda, or install OpenBLAS\n",
          stderr);
    }
  }

  bool open(const char* path, int flags = 0) {
    void* const loaded = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    handle_ = loaded ? loaded : dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
    if (find("sgemm") == nullptr) {
      handle_ = nullptr;
      return false;
    }
    // The engine spreads tiles over threads. Another user's setting stays.
    if (void* set = find("openblas_set_num_threads", ""); set && !loaded) {
      reinterpret_cast<void (*)(int)>(set)(1);
    }
    return true;
  }

  // Among the packages beside this one, whose library is in uncuda/lib.
  bool open_installed(const char* pattern) {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&get), &self);
    std::string escaped;
    for (const char letter : std::string_view(self.dli_fname)) {
      escaped += letter == '/' ? "/" : std::string{'\\', letter};
    }
    escaped.erase(escaped.rfind('/') + 1);
    glob_t found{};
    glob((escaped + "../../" + pattern).c_str(), 0, nullptr, &found);
    const bool has_opened = found.gl_pathc != 0 && open(found.gl_pathv[0]);
    globfree(&found);
    return has_opened;
  }

  void* handle_ = nullptr;
};

template <typename T>
void* routine(const char* name) {
  constexpr const char* kLetter = kTypeOf<T> == CUDA_R_32F   ? "s"
                                  : kTypeOf<T> == CUDA_R_64F ? "d"
                                  : kTypeOf<T> == CUDA_C_32F ? "c"
                                                             : "z";
  return Library::get().find(std::string(kLetter) + name);
}

// Fortran takes each argument by address, and then the length of each letter.
template <typename... Arguments>
void call_fortran(void* function, const Arguments*... arguments) {
  using Length = std::size_t;
  reinterpret_cast<void (*)(
      const Arguments*..., Length, Length, Length, Length)>(function)(
      arguments..., 1, 1, 1, 1);
}

}  // namespace

template <typename T>
void HostBlas<T>::multiply(
    Index m, Index n, Index k, T alpha, Panel<T> a, Panel<T> b, T beta, T* c,
    Index c_step) {
  static void* const gemm = routine<T>("gemm");
  static void* const gemv = routine<T>("gemv");
  if (n == 1 && k != 0 && b.operation != 'C' && gemv != nullptr) {
    const bool is_plain = a.operation == 'N';
    const Index one = 1;
    call_fortran(
        gemv, &a.operation, is_plain ? &m : &k, is_plain ? &k : &m, &alpha,
        a.data, &a.step, b.data, b.operation == 'N' ? &one : &b.step, &beta, c,
        &one);
  } else if (gemm != nullptr) {
    call_fortran(
        gemm, &a.operation, &b.operation, &m, &n, &k, &alpha, a.data, &a.step,
        b.data, &b.step, &beta, c, &c_step);
  } else {
    for (Index column = 0; column < n; ++column, c += c_step) {
      for (Index row = 0; row < m; ++row) {
        T sum{};
        for (Index at = 0; at < k; ++at) {
          sum += a.at(row, at) * b.at(at, column);
        }
        c[row] = alpha * sum + (beta == T{} ? T{} : beta * c[row]);
      }
    }
  }
}

template <typename T>
void HostBlas<T>::solve(
    Index m, Index n, T alpha, Panel<T> a, Structure structure, T* b) {
  static void* const trsm = routine<T>("trsm");
  const bool is_lower = structure.fill == CUBLAS_FILL_MODE_LOWER;
  const bool is_unit = structure.shape == kUnitTriangular;
  if (trsm != nullptr) {
    call_fortran(
        trsm, "L", is_lower == (a.operation == 'N') ? "L" : "U", &a.operation,
        is_unit ? "U" : "N", &m, &n, &alpha, a.data, &a.step, b, &m);
    return;
  }
  for (Index column = 0; column < n; ++column, b += m) {
    for (Index done = 0; done < m; ++done) {
      const Index row = is_lower ? done : m - 1 - done;
      T rest = alpha * b[row];
      for (Index at = is_lower ? 0 : row + 1; at < (is_lower ? row : m); ++at) {
        rest -= a.at(row, at) * b[at];
      }
      b[row] = is_unit ? rest : rest / a.at(row, row);
    }
  }
}

template struct HostBlas<float>;
template struct HostBlas<double>;
template struct HostBlas<std::complex<float>>;
template struct HostBlas<std::complex<double>>;

}  // namespace uncuda::kernels::blas
