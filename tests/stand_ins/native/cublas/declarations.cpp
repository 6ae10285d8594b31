// Compiles only if src/probe/cublas/abi.h agrees with NVIDIA's headers.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>

#include <type_traits>

#include "probe/cublas/abi.h"

namespace ours = uncuda::probe::cublas::abi;
using ours::Address, ours::Algorithm, ours::Handle, ours::Heuristic;

// How we spell one of NVIDIA's types.
template <typename T>
struct Spelling {
  using type = std::conditional_t<std::is_class_v<T>, void, T>;
};
template <typename T>
// NOLINTNEXTLINE(readability-redundant-typename): Clang 15 needs it.
using Ours = typename Spelling<T>::type;

template <typename T>
  requires(std::is_enum_v<T> && sizeof(T) == sizeof(int))
struct Spelling<T> : std::type_identity<int> {};
template <typename T>
struct Spelling<T*> : std::type_identity<Ours<T>*> {};
template <typename T>
struct Spelling<const T*> : std::type_identity<const Ours<T>*> {};
template <>
struct Spelling<cublasLtMatmulAlgo_t> : std::type_identity<ours::Algorithm> {};
template <>
struct Spelling<cublasLtMatmulHeuristicResult_t>
    : std::type_identity<ours::Heuristic> {};
template <typename Result, typename... Parameters>
struct Spelling<Result(Parameters...)>
    : std::type_identity<Ours<Result>(Ours<Parameters>...)> {};

#define SAME_FUNCTION(name, signature) \
  static_assert(std::is_same_v<Ours<decltype(name)>, signature>, #name);
#define SAME_CONSTANT(name, value, theirs) \
  static_assert(ours::name == (theirs));
#define SAME_VALUE(value, theirs) static_assert((value) == (theirs));
#define SAME_TYPE(value, theirs, bits) SAME_VALUE(value, theirs)
UNCUDA_CUBLAS_DATA_TYPES(SAME_TYPE)
UNCUDA_CUBLAS_COMPUTE_TYPES(SAME_VALUE)
UNCUDA_CUBLAS_FUNCTIONS(SAME_FUNCTION)
UNCUDA_CUBLAS_CONSTANTS(SAME_CONSTANT)
UNCUDA_CUBLAS_STATUSES(SAME_VALUE)

using Theirs = cublasLtMatmulHeuristicResult_t;
static_assert(sizeof(ours::Algorithm) == sizeof(cublasLtMatmulAlgo_t));
static_assert(sizeof(ours::Heuristic) == sizeof(Theirs));
static_assert(offsetof(ours::Heuristic, algorithm) == offsetof(Theirs, algo));
static_assert(
    offsetof(ours::Heuristic, workspace_bytes) ==
    offsetof(Theirs, workspaceSize));
static_assert(offsetof(ours::Heuristic, status) == offsetof(Theirs, state));
