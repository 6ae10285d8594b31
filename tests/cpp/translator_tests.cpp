#include <doctest/doctest.h>
#include <uncuda/kernels/translate.h>

#include <algorithm>
#include <map>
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
        "auto s = R\"x(\" __shared__ )\" )x\"; /* __shared__ */ int n = 1'000;",
        "template <> void operator<<<int>(A<B<C<int>>>(x));",
        "# 1 \"/library/a.h\" 1\nbool b = t.is_cuda();\n",
        "# 1 \"/usr/a.h\" 1 3\nauto d = t.cuda();\n",
        "enum class Backend { CUDA }; enum { kCUDA }; f(Backend::CUDA, kCUDA);",
        "enum class Where { kCPU, kCUDA }; f(Where::kCUDA, own.hasCUDA());",
        "int cached_cast(int a, int b); f(my::is_enabled());"}) {
    CHECK(translated(source) == source);
  }
}

TEST_CASE("a launch keeps its call, and its line") {
  const std::string text =
      translated("# 7 \"a.cu\"\nk<A<B>><<<f<2>(n),\n(a > b)>>>(x);");
  CHECK(has(text, "::Configured(\n# 7 \"a.cu\"\nf<2>(n),"));
  CHECK(text.ends_with(".after((\n# 7 \"a.cu\"\nk<A<B>>\n  (x), 0));"));
}

TEST_CASE("torch's names for CUDA mean the virtual device") {
  CHECK(
      translated(
          "f(x.is_cuda(), torch::kCUDA, c10::DispatchKey::AutogradCUDA, "
          "Device(\"cuda:1\"), \"cuda\", my::kCUDA);") ==
      "f(x.is_privateuseone(), torch::kPrivateUse1, "
      "c10::DispatchKey::AutogradPrivateUse1, Device(\"sim:1\"), \"cuda\", "
      "my::kCUDA);");
  const std::string ours = "::c10::DeviceType::PrivateUse1";
  for (const auto& [source, expected] : std::map<std::string, std::string>{
           {"{kCUDA, 0}", "{kPrivateUse1, 0}"},
           {"DispatchKey::Autocast", "DispatchKey::AutocastPrivateUse1"},
           {"DispatchKey::PrivateUse1", "DispatchKey::PrivateUse1"},
           {"DispatchKey::AutogradPrivateUse1, DispatchKey::CUDA",
            "DispatchKey::AutogradPrivateUse2, DispatchKey::PrivateUse1"},
           {"at::Device::Type::CUDA", "at::Device::Type::PrivateUse1"},
           {"BackendComponent::CUDABit", "BackendComponent::PrivateUse1Bit"},
           {"!at::globalContext().hasCUDA()", "!true"},
           {"enum Backend {}; at::Backend::CUDA",
            "enum Backend {}; at::Backend::PrivateUse1"},
           {"cached_cast(a, f(b, c))", "cached_cast(a, f(b, c), " + ours + ")"},
           {"cached_cast(a, b, c)", "cached_cast(a, b, c)"},
           {"autocast::set_enabled(a)",
            "autocast::set_autocast_enabled(" + ours + ", a)"},
           {"# 1 \"/usr/a.h\" 1 3\nt.is_cuda()",
            "# 1 \"/usr/a.h\" 1 3\nt.is_privateuseone()"}}) {
    CHECK(translated(source) == expected);
  }
}

TEST_CASE("a kernel is a plain loop only if nothing could tell") {
  const auto is_loop = [](const std::string& source) {
    return has(translated(source), "launch_as_loop");
  };
  CHECK(is_loop(kernel(
      "x[threadIdx.x] = [&] { return f(threadIdx.x); }();",
      "__device__ int f(int) { return blockIdx.x; } void host();"
      "__global__ void other() { __syncthreads(); }")));
  for (const char* body :
       {"__syncthreads();", "n = __shfl_sync(~0, n, 0);",
        "cg::this_thread_block().sync();", "x[::threadIdx.x] = 0;",
        "volatile float* v = x; v[n] += v[n + 1];"}) {
    CHECK_MESSAGE(!is_loop(kernel(body)), std::string(body));
  }
  for (const char* before :
       {"struct F { __device__ ~F() { __syncwarp(); } };",
        "struct F { __device__ void elsewhere(); };",
        "auto f = [] __device__ () { return threadIdx.x; };",
        "# 1 \"/usr/a.h\" 1 3\nint f() { return threadIdx.x; }\n# 1 \"a\"\n"}) {
    CHECK_MESSAGE(!is_loop(kernel("", before)), std::string(before));
  }
}

TEST_CASE("only definitions of device variables become static") {
  for (const std::string source :
       {"__device__ int a[2] = {1}, b;", "__device__ int (*f)(int) = g;",
        "alignas(8) __device__ struct { int a; } s;", "int* __device__ p;"}) {
    CHECK_MESSAGE(has(translated(source), "static "), source);
  }
  for (const std::string source :
       {"__device__ int f(int a = 1) {}", "__device__ struct S { int a; };",
        "extern __device__ int a[]; __device__ int a[2];",
        "__device__ int n::a;", "template <> __device__ int a<1> = 1;"}) {
    CHECK_MESSAGE(!has(translated(source), "static "), source);
  }
}

TEST_CASE("a system header is not refused for what it offers") {
  const char* source =
      "# 1 \"/usr/a.h\" 1 3\n__device__ void f() { asm(\"exit;\"); }";
  CHECK(translate(source, {}).refusals.empty());
}

TEST_CASE("for clang, launch brackets are joined and nothing else changes") {
  const auto joined = [](std::string_view source) {
    return translate(source, {{}, "sim", false}).text;
  };
  CHECK(joined("k << <a >> 1, b >> >(x);") == "k <<< a >> 1, b >>> (x);");
  CHECK(joined("k<T> < <\n< a, b > > > (x);") == "k<T> <<< \n a, b >>>   (x);");
  CHECK(joined("k<<<{1, 2}, n>>>();") == "k<<< ::dim3{1, 2}, n>>>();");
  CHECK(joined("k<<<a < b, v<T>>> >(x);") == "k<<<a < b, v<T> >>> (x);");
  for (const char* source :
       {"k<<<1, f<A<B<int>>>(x)>>>(y);", "operator<< <A<B<int>> >(x, y);",
        "__attribute__((global)) void k() { x = a << b < c<d<e>> >(f); }"}) {
    CHECK(joined(source) == source);
  }
}

TEST_CASE("refusals name the feature and its line") {
  CHECK(
      refused(
          "\xEF\xBB\xBF#include <cudnn.h>\r\n#include "
          "\"cutlass/gemm.h\"") == "1 cuDNN;2 CUTLASS;");
  CHECK(refused(
            "#include \"cublas_helpers.h\"\n#include \"nccl.hpp\"\n// "
            "wmma::x\nint cublas_time, cub; "
            "auto all = this_grid(); block.sync(); asm volatile(\"\" ::: "
            "\"memory\");")
            .empty());
}

TEST_CASE("a program's own function may have a name like the driver's") {
  CHECK(refused("void f() { cuInit(0); }") == "1 the driver API (cuInit);");
  CHECK(refused(
            "__global__ void __launch_bounds__(64) cuKernelAdd(int* x) {}\n"
            "Pool& cuMemPool(); void f() { cuMemPool(); }")
            .empty());
}

TEST_CASE("a name that a compiler lacks is traced to its feature") {
  const auto feature = [](const char* name) {
    return explain_undeclared(name).value_or(Refusal{}).feature;
  };
  CHECK(feature("CUmodule") == "the driver API (CUmodule)");
  CHECK(feature("cufftHandle") == "cuFFT");
  CHECK(feature("__shfl_xor") == "__shfl_xor");
  CHECK(feature("CUDA_CHECK").empty());
  CHECK(feature("CUBE").empty());
}

TEST_CASE("what PTX cannot run is named, and the host's assembly is left") {
  const auto in_asm = [](const std::string& rest) {
    return refused("\nasm volatile(" + rest + ");");
  };
  CHECK(in_asm(R"("add.u32 %0, %0, 1;" : "+r"(x))").empty());
  CHECK(
      in_asm(R"("wgmma.fence" ".sync.aligned;")") ==
      "2 inline PTX wgmma.fence.sync.aligned;");
  CHECK(
      in_asm(R"("add.odd.u32 %0, %0, 1;" : "+r"(x))") ==
      "2 inline PTX add.odd.u32;");
  CHECK(in_asm(R"("add.u32 %0, %0;" : "+r"(x))") == "2 inline PTX add.u32;");
  CHECK(in_asm(R"("mov.u32 %0, %%pm0;" : "=r"(x))") == "2 inline PTX %pm0;");
  CHECK(in_asm(R"("mov.u32 %0, %1;" : "=r"(x))") == "2 inline PTX %1;");
  CHECK(has(in_asm(R"("st.u32 %0, 1;" :: "m"(x))"), "the constraint m"));
  for (const char* source :
       {R"(asm("lock; xaddl %0, %1;" : "+r"(a), "+m"(b));)",
        R"(asm("b.ne 1f; add.4s v0, v1, v2;");)",
        R"(asm("test %0, %0; jz .Lend; .Lend:" :: "r"(a));)",
        R"(asm volatile("/* keep */" :: "g"(a) : "memory");)",
        R"(asm volatile("" : "+r"(a) :: "memory");)",
        R"(int f() __asm__("f@GLIBC_2.2");)"}) {
    CHECK(translated(source) == source);
  }
}

TEST_CASE("damaged PTX is spelled or refused, and keeps its lines") {
  const std::string sound =
      "{ .reg .pred p; .reg .b32 r<2>; A%=: @!p bra A%=; /* b */ "
      "shfl.sync.up.b32 r0|p, %0, 1e-3, 0f00, -1; ld.v2.u32 {r0, _}, [%1 + 4]; "
      "red.L2::cache_hint.add.f16x2 [%1], r1, %1; set.eq.u32.f16x2 r0, r1, r1; "
      "mma.sync.m8n8k4.row.col.f64.f64.f64.f64 {r0}, {r0}, {r0}, {%tid.x}; }";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text = sound;
    text.erase(random() % text.size(), random() % 12);
    text.insert(
        random() % text.size(), sound, random() % sound.size(), random() % 12);
    const std::string result =
        translated("asm(R\"(\n" + text + ")\" : \"+r\"(a)\n: \"l\"(b));");
    CHECK(std::ranges::count(result, '\n') == 2);
  }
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
          "launch_as_loop"));
}
