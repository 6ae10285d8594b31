// libdevice's functions are the C library's, or else those of our CUDA headers.
#include "kernels/triton/elements.h"

namespace uncuda::triton {
namespace {

// Each also has a form for floats, which ends in `f`.
constexpr std::string_view kOfC =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf "
    "erfc exp exp2 expm1 fabs fdim floor fma fmax fmin fmod hypot ilogb ldexp "
    "llrint "
    "llround log log10 log1p log2 logb nearbyint nextafter pow powi remainder "
    "rint round scalbn sin sinh sqrt tan tanh tgamma lgamma trunc ";
constexpr std::string_view kOfCuda =
    " cospi cyl_bessel_i0 cyl_bessel_i1 erfcinv erfcx erfinv exp10 j0 j1 jn "
    "norm3d norm4d normcdf normcdfinv rcbrt rhypot rnorm3d rnorm4d sinpi y0 y1 "
    "yn ";

const std::map<std::string_view, std::string_view> kSpelledOut{
    {"expf", "exp_of($0)"},
    {"exp2f", "exp2_of($0)"},
    {"rsqrt", "1 / __builtin_sqrt($0)"},
    {"rsqrtf", "1 / __builtin_sqrtf($0)"},
    {"fdividef", "$0 / $1"},
    {"fdiv_rn", "$0 / $1"},
    {"abs", "$0 < 0 ? -$0 : $0"},
    {"llabs", "$0 < 0 ? -$0 : $0"},
    {"isnanf", "$0 != $0"},
    {"isnand", "$0 != $0"},
    {"isinff", "__builtin_isinf($0) != 0"},
    {"isinfd", "__builtin_isinf($0) != 0"},
    {"finitef", "__builtin_isfinite($0) != 0"},
    {"isfinited", "__builtin_isfinite($0) != 0"},
    {"signbitf", "__builtin_signbit($0) != 0"},
    {"signbitd", "__builtin_signbit($0) != 0"},
    {"rcp64h", "1 / $0"},
};

bool lists(std::string_view list, const std::string& name) {
  const auto has = [&](const std::string& word) {
    return list.find(' ' + word + ' ') != std::string_view::npos;
  };
  return has(name) ||
         (name.ends_with('f') && has(name.substr(0, name.size() - 1)));
}

}  // namespace

std::string formula_of_function(std::string name, std::size_t operands) {
  if (name.starts_with("fast_")) {
    name.erase(0, 5);
  }
  if (const auto found = kSpelledOut.find(name); found != kSpelledOut.end()) {
    return std::string(found->second);
  }
  Words arguments;
  for (std::size_t at = 0; at < operands; ++at) {
    arguments.push_back('$' + std::to_string(at));
  }
  const char* prefix = lists(kOfC, name)      ? "__builtin_"
                       : lists(kOfCuda, name) ? "::"
                                              : "::__";
  return prefix + name + "(" + joined(arguments) + ")";
}

}  // namespace uncuda::triton
