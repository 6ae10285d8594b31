#include "kernels/translator/refusals.h"

#include <algorithm>
#include <set>

#include "kernels/translator/launches.h"

namespace uncuda::kernels {
namespace {

struct Feature {
  const char* name;
  const char* advice;
  // How the paths of its headers start.
  std::vector<std::string_view> headers = {};
  std::vector<std::string_view> namespaces = {};
  // How its functions and types start. A capital letter follows.
  std::vector<std::string_view> prefixes = {};
};

constexpr const char* kUseMatmul =
    "use torch's matmul, or a plain tiled kernel";
const Feature kPtx{
    "inline PTX", "write it with CUDA's C++ intrinsics", {"cuda/ptx"}};
const Feature kGridSync{
    "grid-wide synchronisation",
    "split the kernel into two launches at that point",
    {},
    {},
    {"cudaLaunchCooperative"}};
const Feature kNestedLaunch{
    "a launch from a kernel (dynamic parallelism)", "launch it from the host"};

const std::vector<Feature> kFeatures{
    kPtx,
    kGridSync,
    {"wmma (tensor cores)", kUseMatmul, {"mma.h"}, {"wmma"}},
    {"CUTLASS", kUseMatmul, {"cutlass/", "cute/"}, {"cutlass", "cute"}},
    {"cuBLAS",
     "use torch's matmul",
     {"cublas", "ATen/cuda/CUDABlas"},
     {},
     {"cublas", "getCurrentCUDABlas"}},
    {"cuDNN",
     "use torch.nn.functional",
     {"cudnn", "ATen/cudnn/"},
     {},
     {"cudnn"}},
    {"cuRAND",
     "draw the numbers with torch, and pass them in",
     {"curand"},
     {},
     {"curand"}},
    {"cuFFT", "use torch.fft", {"cufft"}, {}, {"cufft"}},
    {"cuSPARSE", "use torch.sparse", {"cusparse"}, {}, {"cusparse"}},
    {"cuSOLVER", "use torch.linalg", {"cusolver"}, {}, {"cusolver"}},
    {"NCCL", "use torch.distributed", {"nccl.h"}, {}, {"nccl"}},
    {"NVRTC",
     "build the source with torch.utils.cpp_extension",
     {"nvrtc.h"},
     {},
     {"nvrtc"}},
    {"Thrust",
     "use torch's operators, or the C++ standard library",
     {"thrust/"},
     {"thrust"}},
    {"CUB",
     "write the reduction or scan with shuffles and shared memory",
     {"cub/"},
     {"cub"}},
    {"texture memory",
     "read the array through a plain pointer",
     {},
     {},
     {"cudaTexture", "cudaCreateTexture", "cudaSurface"}},
};

// PTX statements end in semicolons, unlike the host's and an empty barrier.
bool is_ptx(const Tokens& tokens, Index at) {
  if (!tokens[at].is_any({"asm", "__asm", "__asm__"})) {
    return false;
  }
  at += tokens[at + 1] == "(" ? 2 : 3;
  for (; tokens[at].kind == Token::kString; ++at) {
    if (tokens[at].text.find(';') != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

bool is_used_at(const Feature& feature, const Tokens& tokens, Index at) {
  const std::string_view name = tokens[at].text;
  const auto starts_name = [&](std::string_view prefix) {
    return name.size() > prefix.size() && name.starts_with(prefix) &&
           name[prefix.size()] >= 'A' && name[prefix.size()] <= 'Z' &&
           (tokens[at + 1] == "(" || name.ends_with("_t"));
  };
  return std::ranges::any_of(feature.prefixes, starts_name) ||
         (tokens[at + 1] == "::" &&
          std::ranges::count(feature.namespaces, name) != 0);
}

std::string unescaped(std::string_view file) {
  std::string name;
  for (std::size_t at = 0; at < file.size(); ++at) {
    at += file[at] == '\\' && at + 1 < file.size() ? 1 : 0;
    name += file[at];
  }
  return name;
}

class Finder {
 public:
  explicit Finder(const Tokens& tokens) : tokens_(tokens) {}

  void add(const Token& token, const Feature& feature) {
    // A library has much that the program does not use.
    if (!token.is_in_system_header &&
        seen_.emplace(token.file, feature.name).second) {
      refusals.push_back(
          {unescaped(token.file), token.line, feature.name, feature.advice});
    }
  }

  void look_at(Index at) {
    const Token& token = tokens_[at];
    for (const Feature& feature : kFeatures) {
      if (is_used_at(feature, tokens_, at)) {
        add(token, feature);
      }
    }
    if (is_ptx(tokens_, at)) {
      add(token, kPtx);
    } else if (token == "sync" && synchronises_grid(at)) {
      add(token, kGridSync);
    } else if (token == "grid_group") {
      grids_.insert(tokens_[at + (tokens_[at + 1] == "&" ? 2 : 1)].text);
    } else if (token == "this_grid") {
      const Index before = at - (tokens_[at - 1] == "::" ? 3 : 1);
      if (tokens_[before] == "=") {
        grids_.insert(tokens_[before - 1].text);
      }
    }
  }

  std::vector<Refusal> refusals;

 private:
  // `grid.sync()`, `this_grid().sync()`, or `sync(` either of them.
  bool synchronises_grid(Index at) const {
    const auto is_grid = [&](Index place) {
      return tokens_[place].is_name() && grids_.contains(tokens_[place].text);
    };
    return tokens_[at - 1] == "."
               ? is_grid(at - 2) || tokens_[at - 4] == "this_grid"
               : tokens_[at + 1] == "(" &&
                     (is_grid(at + 2) ||
                      tokens_.contains({at + 2, at + 5}, {"this_grid"}));
  }

  const Tokens& tokens_;
  std::set<std::pair<std::string_view, std::string_view>> seen_;
  // Variables that hold the whole grid.
  std::set<std::string_view> grids_;
};

}  // namespace

std::vector<Refusal> find_refusals(
    const Tokens& tokens, const std::vector<Definition>& definitions) {
  Finder finder(tokens);
  for (const Token& include : tokens.includes()) {
    for (const Feature& feature : kFeatures) {
      // A header of the user's own, such as "cublas_utils.h", has quotes.
      const auto is_its = [&](std::string_view start) {
        const bool is_quoted = *(include.text.data() - 1) == '"';
        return include.text.starts_with(start) &&
               (!is_quoted || start.ends_with('/') ||
                include.text.size() <= start.size() + 5);
      };
      if (std::ranges::any_of(feature.headers, is_its)) {
        finder.add(include, feature);
      }
    }
  }
  for (Index at = 0; at < tokens.size(); ++at) {
    if (tokens[at].is_name()) {
      finder.look_at(at);
    }
  }
  for (const Definition& definition : definitions) {
    for (Index at = definition.body.begin;
         definition.is_kernel && at < definition.body.end; ++at) {
      if (launch_at(tokens, at)) {
        finder.add(tokens[at], kNestedLaunch);
      }
    }
  }
  return finder.refusals;
}

}  // namespace uncuda::kernels
