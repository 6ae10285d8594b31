// After NVIDIA's "Parallel Thread Execution ISA", release 8.7.
#include "kernels/translator/ptx_table.h"

#include <map>
#include <vector>

namespace uncuda::kernels::ptx {

std::span<const Type> types() {
  static const std::vector<Type> kTypes{
      {"pred", 'p', "bool", 1},        {"b8", 'i', "@U8", 8},
      {"b16", 'i', "@U16", 16},        {"b32", 'i', "@U32", 32},
      {"b64", 'i', "@U64", 64},        {"b128", 'q', "@U128", 128},
      {"u8", 'i', "@U8", 8},           {"u16", 'i', "@U16", 16},
      {"u32", 'i', "@U32", 32},        {"u64", 'i', "@U64", 64},
      {"s8", 'i', "@S8", 8},           {"s16", 'i', "short", 16},
      {"s32", 'i', "int", 32},         {"s64", 'i', "@S64", 64},
      {"f32", 'f', "float", 32},       {"f64", 'f', "double", 64},
      {"f16", 'h', "@Half", 16},       {"bf16", 'h', "@Bf16", 16},
      {"tf32", 't', "@Tf32", 32},      {"u16x2", 'I', "@U16", 16, 2},
      {"s16x2", 'I', "short", 16, 2},  {"f16x2", 'H', "@Half", 16, 2},
      {"bf16x2", 'H', "@Bf16", 16, 2}, {"f32x2", 'H', "float", 32, 2},
      {"e4m3x2", 'E', "@E4m3", 8, 2},  {"e5m2x2", 'E', "@E5m2", 8, 2},
      {"e4m3", 'm', "@E4m3", 8},       {"e5m2", 'm', "@E5m2", 8},
      {"u4", 'm', "@U4", 4},           {"s4", 'm', "@S4", 4},
  };
  return kTypes;
}

#define ROUNDED " ?rn|rz|rm|rp|ftz|sat"
#define COMPARED \
  " eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan ?ftz"
#define ANYWHERE " ?global|shared|shared::cta|shared::cluster|local|const"
#define ORDERED \
  " ?weak|volatile|mmio|relaxed|acquire|release|acq_rel|cta|cluster|gpu|sys"
#define CACHED " ?ca|cg|cs|lu|cv|wb|wt|nc|v2|v4|v8"
#define CONVERTED ROUNDED " ?rna|rni|rzi|rmi|rpi|relu|satfinite"
#define VIDEO "vadd|vsub|vabsdiff|vmin|vmax|vshl|vshr ?sat|clamp|wrap"
#define BARRIER "bar|barrier ?cta|aligned"
#define MBARRIER "mbarrier" ANYWHERE ORDERED
#define MATRICES " sync aligned m8n8 ?x1|x2|x4|trans" ANYWHERE

std::span<const Form> forms() {
  // clang-format off
  static const std::vector<Form> kForms{
    // Integers
    {"add", "iI", "=$1l + $2l"},
    {"sub", "i", "=$1l - $2l"},
    {"add sat", "i", "=@S64($1) + $2"},
    {"sub sat", "i", "=@S64($1) - $2"},
    {"add|addc ?cc", "i", "=@add_with_carry<$M>($1, $2)"},
    {"sub|subc ?cc", "i", "=@subtract_with_borrow<$M>($1, $2)"},
    {"mul lo|hi", "i", "=@product_$A($1, $2)"},
    {"mul wide", "i", "@put($0r, @product_wide($1, $2))"},
    {"mad lo|hi", "i", "=@product_$A($1, $2) + $3l"},
    {"mad hi sat", "i", "=@S64(@product_hi($1, $2)) + $3"},
    {"mad wide", "i", "@put($0r, @product_wide($1, $2) + $3l)"},
    {"mad|madc lo|hi ?cc", "i", "=@add_with_carry<$M>(@product_$A($1, $2), $3)"},
    {"mul24 lo|hi", "i", "=@product24<$M>($1, $2)"},
    {"mad24 lo|hi ?sat", "i", "=@S64(@product24<$M>($1, $2)) + $3"},
    {"sad", "i", "=$3l + ($1 < $2 ? $2l - $1l : $1l - $2l)"},
    {"div", "i", "=@quotient($1, $2)"},
    {"rem", "i", "=$1l - @quotient($1, $2) * $2l"},
    {"abs", "i", "=$1 < 0 ? 0 - $1l : $1l"},
    {"neg", "i", "=0 - $1l"},
    {"min ?relu", "iI", "=$1 < $2 ? $1 : $2"},
    {"max ?relu", "iI", "=$1 > $2 ? $1 : $2"},
    {"dp4a", "i i", "@put($0r, @dot<$D, $T, 4>($1u, $2u) + $3u)"},
    {"dp2a lo", "i i", "@put($0r, @dot<$D, $T, 2>($1u, $2u) + $3u)"},
    {"dp2a hi", "i i", "@put($0r, @dot<$D, $T, 2>($1u, $2u >> 16) + $3u)"},
    {VIDEO, "i i i", "=@$R<$M>($1v, $2v)"},
    {VIDEO, "i i i", "@put($0r, @merge<$D, $M, $P>(@$R<$M>($1v, $2v), $3u))"},
    {VIDEO " add|min|max", "i i i",
     "@put($0r, @v$A<0>(@saturate<$D, $M>(@$R<$M>($1v, $2v)), $3d))"},
    {"vmad ?po|sat|shr7|shr15", "i i i", "@put($0r, @vmad<$M>($1v, $2v, $3u))"},
    {"vadd2|vsub2|vavrg2|vabsdiff2|vmin2|vmax2|vadd4|vsub4|vavrg4|vabsdiff4|vmin4|vmax4 ?sat|add",
     "i i i", "@put($0r, @$R<$D, $S, $T, $M>($1u, $2u, $3u))"},

    // Bits
    {"and|or", "ip", "=$1 bit$R $2"},
    {"xor", "ip", "=$1 ^ $2"},
    {"not", "i", "=~$1"},
    {"not|cnot", "ip", "=!$1"},
    {"lop3", "i", "=@by_table($1, $2, $3, $4)"},
    {"shl|shr", "i", "=@$R($1, $2u)"},
    {"shf l|r wrap", "i", "=::__funnelshift_$A($1, $2, $3)"},
    {"shf l|r clamp", "i", "=::__funnelshift_$Ac($1, $2, $3)"},
    {"popc|clz", "i", "=@$R($1)"},
    {"brev", "i", "=::__brevll($1) >> (64 - 8 * sizeof($T))"},
    {"bfind ?shiftamt", "i", "@put($0r, @find_bit<$M>($1))"},
    {"fns", "i", "=::__fns($1, $2, $3)"},
    {"bfe", "i", "=@extract($1, $2u & 255, $3u & 255)"},
    {"bfi", "i", "=@insert($1, $2, $3u & 255, $4u & 255)"},
    {"szext wrap", "i", "=@extract($1, 0, $2u & 31)"},
    {"szext clamp", "i", "=@extract($1, 0, $2u)"},
    {"bmsk wrap", "i", "=@insert(~0U, 0U, $1 & 31, $2 & 31)"},
    {"bmsk clamp", "i", "=@insert(~0U, 0U, $1, $2)"},
    {"prmt", "i", "=@permute($1, $2, $3)"},
    {"prmt f4e|b4e|rc8|ecl|ecr|rc16", "i", "=@permute($1, $2, @selector(@$A, $3))"},

    // Floating point
    {"add|sub|mul" ROUNDED, "fhH", "=@$R<$M>($1, $2)"},
    {"fma|mad ?relu" ROUNDED, "fhH", "=@fused<$T, $M>($1, $2, $3)"},
    {"div ?approx|full" ROUNDED, "f", "=@divide<$M>($1, $2)"},
    {"rcp ?approx" ROUNDED, "f", "=@divide<$M>($T(1), $1)"},
    {"sqrt ?approx" ROUNDED, "f", "=@root<$M>($1)"},
    {"rsqrt approx ?ftz", "f", "=::rsqrt($1)"},
    {"sin|cos|tanh approx ?ftz", "fhH", "=::$Rf($1)"},
    {"lg2 approx ?ftz", "f", "=::log2f($1)"},
    {"ex2 approx ?ftz", "fhH", "=::exp2f($1)"},
    {"abs ?ftz", "fhH", "=::std::fabs($1)"},
    {"neg ?ftz", "fhH", "=-$1"},
    {"copysign", "f", "=::std::copysign($2, $1)"},
    {"min|max ?ftz|NaN", "fhH", "=@$Rimum<$M>($1, $2)"},
    {"testp finite|infinite|number|notanumber|normal|subnormal", "f", "$0r = @is_$A($1)"},

    // Comparison and choice
    {"setp" COMPARED, "ifh", "const bool uncuda_is = @is_$A($1, $2); $0r = uncuda_is; $Q = !uncuda_is"},
    {"setp" COMPARED " and|or|xor", "ifh",
     "const bool uncuda_is = @is_$A($1, $2), uncuda_also = $3p; "
     "$0r = uncuda_is $B uncuda_also; $Q = !uncuda_is $B uncuda_also"},
    {"set" COMPARED, "ifh ifh", "=@truth<$D>(@is_$A($1, $2))"},
    {"set" COMPARED, "H H", "=@truth<$D>(@is_$A($1, $2))"},
    {"set" COMPARED, "i H", "=@is_$A($1, $2) ? 0xFFFF : 0"},
    {"set" COMPARED " and|or|xor", "ifh ifh", "=@truth<$D>(@is_$A($1, $2) $B $3p)"},
    {"selp", "if", "=$3p ? $1 : $2"},
    {"slct ?ftz", "if if", "@put($0r, $3 >= 0 ? $1d : $2d)"},

    // Moves and conversions
    {"mov", "ifpq", "@unpack(@pack<$T>($1r), $0r)"},
    {"cvt" CONVERTED, "ifht ifh", "=@convert<$D, $T, $M>($1)"},
    {"cvt" CONVERTED, "HE HE", "=@convert<$D, $T, $M>($1)"},
    {"cvt" CONVERTED, "HE f", "@put($0r, @join<$D, $M>($2, $1))"},
    {"cvt pack sat", "i i", "@put($0r, @join<$D, $M>($2, $1))"},
    {"cvt pack sat", "i i i", "@put($0r, @join<$D, $M>($2s, $1s, $3))"},
    {"cvta ?to global|local|const", "i", "=$1"},
    {"cvta to shared|shared::cta|shared::cluster", "i", "=::__cvta_generic_to_shared((void*)$1l)"},
    {"cvta shared|shared::cta|shared::cluster", "i", "=(@U64)$1a"},
    {"isspacep shared|shared::cta|shared::cluster", "", "$0r = ::__isShared((void*)$1l)"},
    {"isspacep global", "", "$0r = ::__isGlobal((void*)$1l)"},
    {"isspacep local|const|param", "", "$0r = ::__isLocal((void*)$1l)"},

    // Memory
    {"ld|ldu" ANYWHERE ORDERED CACHED, "ifq", "@scatter(@load<$T, $V, $M>($1a), $0r)"},
    {"st" ANYWHERE ORDERED CACHED, "ifq", "@store<$M>($0a, @gather<$T>($1r))"},
    {"atom add|min|max|inc|dec|and|or|xor|exch ?noftz" ANYWHERE ORDERED, "ifhH",
     "=@atomic_$A<$T>($1a + $I * @bits_of<$T>() / 8, $2)"},
    {"atom cas" ANYWHERE ORDERED, "i", "=@atomic_cas($1a, $2, $3)"},
    {"membar|fence cta ?sc|acq_rel|acquire|release", "", "::__threadfence_block()"},
    {"membar|fence ?gl|sc|proxy|async|alias|mbarrier_init" ANYWHERE ORDERED, "", "::__threadfence()"},
    {"prefetch|prefetchu|applypriority|discard ?L1|L2" ANYWHERE, "", ""},
    {"createpolicy ?fractional|range|global|cvt|L2", "i", ""},
    {"cp async commit_group|wait_group|wait_all ?bulk|read", "", ""},
    {"cp async bulk prefetch L2 global", "", ""},
    {"cp async ca|cg" ANYWHERE, "", "@copy($0a, (void*)$1l, $2u, $2u)"},
    {"cp async ca|cg" ANYWHERE, "", "@copy($0a, (void*)$1l, $2u, $3r)"},
    {"cp async bulk mbarrier::complete_tx::bytes global" ANYWHERE, "",
     "@copy($0a, (void*)$1l, $2u, $2u); @arrive($3a, 0, 0 - $2u)"},
    {"cp async bulk bulk_group" ANYWHERE, "", "@copy((void*)$0l, $1a, $2u, $2u)"},
    {"cp async mbarrier arrive" ANYWHERE, "i", ""},
    {"cp async mbarrier arrive noinc" ANYWHERE, "i", "@arrive($0a, 1)"},

    // Waiting
    {BARRIER " sync", "", "(void)$0u; ::__syncthreads()"},
    {BARRIER " sync", "", "@wait_at_named($0u, $1u)"},
    {BARRIER " arrive", "", "@arrive_at_named($0u, $1u)"},
    {BARRIER " red popc", "i", "=((void)$1u, ::__syncthreads_count($2p))"},
    {BARRIER " red and|or", "p", "=((void)$1u, ::__syncthreads_$B($2p))"},
    {"bar warp sync", "", "::__syncwarp($0u)"},
    {MBARRIER " init", "i", "@initialise($0a, $1u)"},
    {MBARRIER " inval", "i", ""},
    {MBARRIER " arrive|arrive_drop", "i", "=@$A($1a, 1)"},
    {MBARRIER " arrive|arrive_drop ?noComplete", "i", "=@$A($1a, $2u)"},
    {MBARRIER " arrive|arrive_drop expect_tx", "i", "=@$A($1a, 1, $2u)"},
    {MBARRIER " expect_tx", "i", "@arrive($0a, 0, $1u)"},
    {MBARRIER " complete_tx", "i", "@arrive($0a, 0, 0 - $1u)"},
    {MBARRIER " test_wait|try_wait ?parity", "i", "$0r = @has_passed<$M>($1a, $2l)"},
    {MBARRIER " try_wait ?parity", "i", "(void)$3u; $0r = @has_passed<$M>($1a, $2l)"},
    {MBARRIER " pending_count", "i", "=@pending_count($1)"},
    {"griddepcontrol wait|launch_dependents", "", ""},
    {"setmaxnreg inc|dec sync aligned", "i", ""},
    {"pmevent ?mask", "", ""},
    {"nanosleep", "i", "::__nanosleep($0)"},
    {"trap|brkpt", "", "::__trap()"},

    // Warps
    {"shfl sync up|down|bfly|idx", "i", "=@shuffle<$M>($1, $2, $3, $4, $Q)"},
    {"vote sync all|any|uni|ballot", "ip", "=::__$B_sync($2u, $1p)"},
    {"match sync any", "i", "=::__match_any_sync($2u, $1)"},
    {"match sync all", "i", "=@match_all($2u, $1, $Q)"},
    {"redux sync add|min|max|and|or|xor", "i", "=::__reduce_$B_sync($2u, $1)"},
    {"activemask", "i", "=::__activemask()"},
    {"elect sync", "", "@put($0r, @elect($1u, $Q))"},
    {"ldmatrix" MATRICES, "i", "@load_matrices<$M>($1a, $0r)"},
    {"stmatrix" MATRICES, "i", "@store_matrices<$M>($0a, $1r)"},
    {"movmatrix" MATRICES, "i", "@put($0r, @transposed($1u))"},
  };
  // clang-format on
  return kForms;
}

#undef ROUNDED
#undef COMPARED
#undef ANYWHERE
#undef ORDERED
#undef CACHED
#undef CONVERTED
#undef VIDEO
#undef BARRIER
#undef MBARRIER
#undef MATRICES

std::string_view special_register(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kValues{
      {"laneid", "::uncuda::kernels::lane_id()"},
      {"warpid", "(::uncuda::kernels::thread_rank() / 32)"},
      {"nwarpid", "64U"},
      {"smid", "@multiprocessor()"},
      {"nsmid", "::uncuda::kernels::multiprocessor_count()"},
      {"WARP_SZ", "32U"},
      {"lanemask_eq", "(1U << ::uncuda::kernels::lane_id())"},
      {"lanemask_lt", "(~(~0U << ::uncuda::kernels::lane_id()))"},
      {"lanemask_le", "(~(~1U << ::uncuda::kernels::lane_id()))"},
      {"lanemask_ge", "(~0U << ::uncuda::kernels::lane_id())"},
      {"lanemask_gt", "(~1U << ::uncuda::kernels::lane_id())"},
      {"tid", "::threadIdx"},
      {"ntid", "::blockDim"},
      {"ctaid", "::blockIdx"},
      {"nctaid", "::gridDim"},
      {"clock", "@U32(::clock64())"},
      {"clock_hi", "@U32(::clock64() >> 32)"},
      {"clock64", "::clock64()"},
      {"globaltimer", "::clock64()"},
      {"globaltimer_lo", "@U32(::clock64())"},
      {"globaltimer_hi", "@U32(::clock64() >> 32)"},
  };
  const auto found = kValues.find(name);
  return found == kValues.end() ? "" : found->second;
}

}  // namespace uncuda::kernels::ptx
