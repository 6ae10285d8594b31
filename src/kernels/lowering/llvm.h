// The part of LLVM's C interface that is used here, declared after llvm-c/*.h
// without the prefix. The library is loaded at run time, so that one build
// serves every release of clang, and needs none of LLVM's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace uncuda::llvm {

using Attribute = struct LLVMOpaqueAttributeRef*;
using Block = struct LLVMOpaqueBasicBlock*;
using Buffer = struct LLVMOpaqueMemoryBuffer*;
using BuilderRef = struct LLVMOpaqueBuilder*;
using Comdat = struct LLVMComdat*;
using Context = struct LLVMOpaqueContext*;
using Error = struct LLVMOpaqueError*;
using Layout = struct LLVMOpaqueTargetData*;
using Machine = struct LLVMOpaqueTargetMachine*;
using Metadata = struct LLVMOpaqueMetadata*;
using Module = struct LLVMOpaqueModule*;
using PassOptions = struct LLVMOpaquePassBuilderOptions*;
using Target = struct LLVMTarget*;
using Type = struct LLVMOpaqueType*;
using Use = struct LLVMOpaqueUse*;
using Value = struct LLVMOpaqueValue*;
using Text = const char*;
using Wide = unsigned long long;

enum Opcode : unsigned {
  kNoOpcode = 0,
  kRet = 1,
  kUnreachable = 7,
  kAdd = 8,
  kSub = 10,
  kMul = 12,
  kUDiv = 14,
  kSDiv = 15,
  kFDiv = 16,
  kURem = 17,
  kSRem = 18,
  kShl = 20,
  kLShr = 21,
  kAShr = 22,
  kAnd = 23,
  kOr = 24,
  kXor = 25,
  kAlloca = 26,
  kLoad = 27,
  kStore = 28,
  kGetElementPtr = 29,
  kTrunc = 30,
  kZExt = 31,
  kSExt = 32,
  kFPToUI = 33,
  kFPToSI = 34,
  kUIToFP = 35,
  kSIToFP = 36,
  kPtrToInt = 39,
  kIntToPtr = 40,
  kBitCast = 41,
  kICmp = 42,
  kPhi = 44,
  kCall = 45,
  kSelect = 46,
  kVAArg = 49,
  kExtractElement = 50,
  kInsertElement = 51,
  kExtractValue = 53,
  kInsertValue = 54,
  kFence = 55,
  kAtomicCmpXchg = 56,
  kAtomicRMW = 57,
  kAddrSpaceCast = 60,
  kFreeze = 68,
};

enum Predicate : unsigned {
  kEq = 32,
  kNe,
  kUgt,
  kUge,
  kUlt,
  kUle,
  kSgt,
  kSge,
  kSlt,
  kSle,
};

enum RealPredicate : unsigned { kRealOge = 3, kRealOle = 5, kRealUno = 8 };

enum TypeKind : unsigned {
  kFloatType = 2,
  kDoubleType = 3,
  kIntegerType = 8,
  kStructType = 10,
  kArrayType = 11,
  kPointerType = 12,
  kVectorType = 13,
};

enum Linkage : unsigned {
  kExternal = 0,
  kLinkOnceOdr = 3,
  kWeakOdr = 6,
  kAppending = 7,
  kInternal = 8,
  kPrivate = 9,
};

inline constexpr unsigned kHidden = 1;
inline constexpr unsigned kAtomicExchange = 0;
inline constexpr unsigned kReleaseOrdering = 5;
inline constexpr unsigned kReturnIndex = 0;
inline constexpr unsigned kFunctionIndex = ~0U;

// Throws std::runtime_error, as does calling a function that it lacks.
void load(const char* library);
void* address_of(const char* name);

template <typename Result, typename... Parameters>
class Function {
 public:
  constexpr explicit Function(const char* name) : name_(name) {}

  Result operator()(Parameters... arguments) const {
    if (address_ == nullptr) {
      address_ = reinterpret_cast<decltype(address_)>(address_of(name_));
    }
    return address_(arguments...);
  }

 private:
  const char* name_;
  mutable Result (*address_)(Parameters...) = nullptr;
};

#define UNCUDA_LLVM(name, ...) \
  inline constinit const Function<__VA_ARGS__> name{"LLVM" #name};
#include "kernels/lowering/llvm_functions.h"
#undef UNCUDA_LLVM

}  // namespace uncuda::llvm
