#include "kernels/lowering/optimise.h"

#include <dlfcn.h>

#include <array>

namespace uncuda::lowering {
namespace {

// An instruction set, by its letter in the vector function ABI.
struct VectorSet {
  const char* feature;
  char letter;
  unsigned bits;
};
constexpr std::array<VectorSet, 4> kVectorSets{{
    {"+sse2,", 'b', 128},
    {"+avx2,", 'd', 256},
    {"+avx512f,", 'e', 512},
    {"+neon,", 'n', 128},
}};

// The C library's name for what is called, as `expf` for `llvm.exp.f32`.
std::string name_in_library(Value function) {
  std::string name(name_of(function));
  if (name.starts_with("llvm.")) {
    const bool is_float = name.ends_with(".f32");
    name = name.substr(5, name.find('.', 5) - 5) + (is_float ? "f" : "");
  }
  return name;
}

// Declares a function's vector forms, and lists them as LLVM's attribute does.
std::string declare_vector_forms(
    Value function, const std::string& features, Values& declared) {
  static void* const library = dlopen("libmvec.so.1", RTLD_LAZY);
  Type real = GetReturnType(GlobalGetValueType(function));
  const TypeKind kind = GetTypeKind(real);
  if (library == nullptr || (kind != kFloatType && kind != kDoubleType)) {
    return "";
  }
  std::string forms;
  const unsigned parameters = CountParams(function);
  for (const auto& [feature, letter, bits] : kVectorSets) {
    const unsigned lanes = bits / (kind == kFloatType ? 32 : 64);
    const std::string shape =
        "N" + std::to_string(lanes) + std::string(parameters, 'v') + "_";
    const std::string name =
        std::string("_ZGV") + letter + shape + name_in_library(function);
    if (features.find(feature) != std::string::npos &&
        dlsym(library, name.c_str()) != nullptr) {
      Type vector = VectorType(real, lanes);
      declared.push_back(declare(
          GetGlobalParent(function), name,
          signature(vector, std::vector<Type>(parameters, vector))));
      forms += forms.empty() ? "_ZGV_LLVM_" : ",_ZGV_LLVM_";
      forms.append(shape).append(name_of(function)).append("(" + name + ")");
    }
  }
  return forms;
}

bool is_used_twice(Value value) {
  const Values all = users(value);
  return all.size() == 1
             ? (opcode(all[0]) == kBitCast || opcode(all[0]) == kFreeze) &&
                   is_used_twice(all[0])
             : !all.empty();
}

// For a use of half a vector, x86's code generator would load that half again.
// In a race that is harmless on a GPU, a variable would then have two values.
void load_vectors_once(Value function) {
  for (Value instruction : instructions(function)) {
    if (opcode(instruction) == kLoad &&
        GetTypeKind(TypeOf(instruction)) == kVectorType &&
        is_used_twice(instruction)) {
      SetVolatile(instruction, 1);
    }
  }
}

}  // namespace

void configure_for_device() {
  // Grouping strided accesses trusts that a parallel loop has no dependences at
  // all, and would reorder one thread's own loads and stores.
  constexpr std::array kOptions{
      "uncuda-lower", "-enable-interleaved-mem-accesses=false",
      "-inline-threshold=5000", "-unroll-threshold=600"};
  ParseCommandLineOptions(kOptions.size(), kOptions.data(), "");
}

void optimise(Module device, Machine machine) {
  const std::string features =
      take(GetTargetMachineFeatureString(machine)) + ",";
  Values declared;
  for (Value function : functions(device)) {
    const std::string forms =
        IsDeclaration(function) != 0
            ? declare_vector_forms(function, features, declared)
            : "";
    for (Value call : forms.empty() ? Values{} : users(function)) {
      if (callee(call) == function) {
        AddCallSiteAttribute(
            call, kFunctionIndex,
            text_attribute("vector-function-abi-variant", forms));
      }
    }
  }
  keep(device, declared);
  run_passes(device, "default<O3>", machine);
  release_kept(device);
  run_passes(device, "globaldce");
  for (Value function : functions(device)) {
    load_vectors_once(function);
  }
}

}  // namespace uncuda::lowering
