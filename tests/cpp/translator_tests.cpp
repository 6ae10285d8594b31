#include <doctest/doctest.h>
#include <uncuda/kernels/translate.h>

#include <random>

namespace {

using namespace uncuda::kernels;

std::string translated(std::string_view source) {
  return translate(source, {{"/library"}, "sim"}).text;
}

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

std::string kernel(const std::string& body, const std::string& before = "") {
  return before + "__global__ void k(float* x, int n) {" + body + "}";
}

std::string refused(std::string_view source) {
  std::string list;
  for (const Refusal& refusal : scan(source, "a.cu")) {
    list += std::to_string(refusal.line) + " " + refusal.feature + ";";
  }
  return list;
}

}  // namespace

TEST_CASE("text that only looks like CUDA is left as it is") {
  for (const char* source :
       {"auto s = \"k<<<1, 1>>>(x) __global__\"; // k<<<1,1>>>()\n",
        "auto s = R\"x(\" __shared__ )\" )x\"; /* __global__ */ int n = 1'000;",
        "template <> void operator<<<int>(A<B<C<int>>>(x));",
        "# 1 \"/library/a.h\" 1\nbool b = t.is_cuda();\n",
        "# 1 \"/usr/a.h\" 1 3\nauto d = at::kCUDA;\n"}) {
    CHECK(translated(source) == source);
  }
}

TEST_CASE("a launch keeps its call, and its line") {
  const std::string text =
      translated("# 7 \"a.cu\"\nk<A<B>><<<f<2>(n),\n(a > b)>>>(x);");
  CHECK(has(
      text,
      "k<A<B>>\n  (x), ::uncuda::kernels::launch(\n# 7 \"a.cu\"\nf<2>(n),"));
  CHECK(text.ends_with("\n# 8 \"a.cu\"\n;"));
}

TEST_CASE("torch's names for CUDA mean the virtual device") {
  CHECK(
      translated(
          "f(x.is_cuda(), torch::kCUDA, c10::DispatchKey::AutogradCUDA, "
          "Device(\"cuda:1\"), \"cuda\", my::kCUDA);") ==
      "f(x.is_privateuseone(), torch::kPrivateUse1, "
      "c10::DispatchKey::AutogradPrivateUse1, Device(\"sim:1\"), \"cuda\", "
      "my::kCUDA);");
}

TEST_CASE("only barriers that every thread must reach are cut at") {
  const auto uses_fibers = [](const std::string& source) {
    return has(translated(source), "for_each_fiber");
  };
  for (const char* body :
       {"x[threadIdx.x] = 0;", "if (n > 1) __syncthreads();",
        "if (threadIdx.x > n) return; __syncthreads();",
        "for (int s = n / 2; s; s >>= 1) { x[s] = 0; __syncthreads(); }",
        "int s = blockDim.x; while (s) { __syncthreads(); s /= 2; x += s; }"}) {
    CHECK_MESSAGE(!uses_fibers(kernel(body)), std::string(body));
  }
  for (const char* body :
       {"if (threadIdx.x < n) __syncthreads();",
        "while (x[0]) __syncthreads();",
        "for (;;) { if (x[0]) break; __syncthreads(); }",
        "__shared__ int go; while (go) __syncthreads();",
        "int s = n; if (threadIdx.x) --s; while (s--) __syncthreads();",
        "for (int i = threadIdx.x; i < n; ++i) __syncthreads();",
        "n = __shfl_sync(~0, n, 0);", "n = __syncthreads_or(n);",
        "volatile float* v = x; v[n] += v[n + 1];"}) {
    CHECK_MESSAGE(uses_fibers(kernel(body)), std::string(body));
  }
  CHECK(uses_fibers(
      kernel("g();", "void f() { __syncthreads(); } void g() { f(); }")));
  CHECK(uses_fibers(kernel("elsewhere();", "void elsewhere();")));
  CHECK(!uses_fibers(
      kernel("g();", "void f() { __syncthreads(); } void g() {}")));
}

TEST_CASE("a guard is searched by halves only if its threads lie together") {
  const auto is_searched = [](const std::string& guard) {
    const std::string indices =
        "int i = n * n + threadIdx.x, j = i % 4, row = threadIdx.y - 1; char c "
        "= i;";
    return has(
        translated(kernel(indices + guard + " x[i] = 0;")), "_if<false, true>");
  };
  for (const char* guard :
       {"if (i < n)", "if (row > 0 && 2 + i <= n - 1)",
        "if (i >= n || row == 0) return;"}) {
    CHECK_MESSAGE(is_searched(guard), std::string(guard));
  }
  for (const char* guard :
       {"if (j < 2)", "if (c < n)", "if (i * n < n)", "if (i < 2 || i > 9)",
        "if (i - 3 < n)", "if (i != n)", "if (i < n) return;", "if (i < j)",
        "if (min(i, 3) < n)"}) {
    CHECK_MESSAGE(!is_searched(guard), std::string(guard));
  }
}

TEST_CASE("refusals name the feature and its line") {
  CHECK(
      refused(
          "\xEF\xBB\xBF#include <cublas_v2.h>\r\n#include "
          "\"cutlass/gemm.h\"") == "1 cuBLAS;2 CUTLASS;");
  CHECK(
      refused(
          "#define LOAD \\\n asm volatile(\"ld.u32\" \" %0;\" : \"=r\"(x))") ==
      "2 inline PTX;");
  CHECK(
      refused("void f() {\nnvcuda::wmma::fill_fragment(a, 0); }") ==
      "2 wmma (tensor cores);");
  CHECK(
      refused("auto all = cg::this_grid();\nall.sync();") ==
      "2 grid-wide synchronisation;");
  CHECK(has(refused(kernel("k<<<1, 1>>>(x, n);")), "dynamic parallelism"));
  CHECK(refused(
            "#include \"cublas_helpers.h\"\n// wmma::x\nint cublas_time, cub; "
            "auto all = this_grid(); block.sync(); asm volatile(\"\" ::: "
            "\"memory\");")
            .empty());
}

TEST_CASE("damaged source is passed on to the compiler") {
  const std::string sound = kernel(
      "extern __shared__ volatile float s[]; int i = threadIdx.x, *p; if (i > "
      "n) return;"
      "for (int j = i; j < n; j += 4) s[j] += s[i]; do { __syncthreads(); } "
      "while (--n);"
      "x[i] = R\"(a)\"[0];",
      "#include <a.h>\nvoid f() { k<<<1, 2>>>(0, 1); }");
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string source = sound;
    source.erase(random() % source.size(), random() % 8);
    source.insert(
        random() % source.size(), sound, random() % sound.size(), random() % 8);
    CHECK(translated("int first;" + source).starts_with("int first;"));
  }
  CHECK(
      has(translated(kernel(std::string(20000, '{') + std::string(20000, '}'))),
          "for_each_thread"));
}
