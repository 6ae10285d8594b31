#include "kernels/translator/ptx_instructions.h"

#include <algorithm>
#include <map>

#include "kernels/translator/ptx_table.h"

namespace uncuda::kernels::ptx {
namespace {

using Parts = std::vector<std::string_view>;

// The modifiers and opcodes for which <parts/ptx/registers.h> has a `Mode`.
constexpr std::string_view kModes =
    "rn rz rm rp rni rzi rmi rpi rna ftz sat satfinite relu NaN cc addc subc "
    "madc hi add wrap shiftamt volatile relaxed acquire release cv up down "
    "bfly trans parity cvt po shr7 shr15";

bool has(const Parts& parts, std::string_view part) {
  return std::ranges::find(parts, part) != parts.end();
}

std::string joined(const std::vector<std::string>& terms) {
  std::string text;
  for (const std::string& term : terms) {
    text += (text.empty() ? "" : ", ") + term;
  }
  return text;
}

// Forms by their opcode, with their words and alternatives split.
struct Pattern {
  const Form* form;
  std::vector<Parts> needed;
  Parts allowed;
  Parts kinds;
  std::size_t operands = 0;
};

const std::multimap<std::string_view, Pattern>& patterns() {
  static const auto kPatterns = [] {
    std::multimap<std::string_view, Pattern> all;
    for (const Form& form : forms()) {
      Pattern pattern{&form, {}, {}, split(form.kinds, " ")};
      const Parts words = split(form.words, " ");
      for (const std::string_view word : std::span(words).subspan(1)) {
        const Parts choices = split(word, "?|");
        pattern.allowed.insert(
            pattern.allowed.end(), choices.begin(), choices.end());
        if (word[0] != '?') {
          pattern.needed.push_back(choices);
        }
      }
      pattern.operands = form.meaning.starts_with('=') ? 1 : 0;
      for (std::size_t at = 0; at < 10; ++at) {
        if (form.meaning.find('$' + std::to_string(at)) != std::string::npos) {
          pattern.operands = at + 1;
        }
      }
      for (const std::string_view opcode : split(words[0], "|")) {
        all.emplace(opcode, pattern);
      }
    }
    return all;
  }();
  return kPatterns;
}

class Instruction {
 public:
  Instruction(Statement statement, bool is_volatile)
      : name_(std::move(statement.name)),
        operands_(std::move(statement.operands)) {
    const auto known = types();
    for (const std::string_view word : split(name_, ".")) {
      if (opcode_.empty()) {
        opcode_ = word;
      } else if (
          const auto type = std::ranges::find(known, word, &Type::name);
          type != known.end()) {
        types_.push_back(&*type);
      } else if (word == "L2::cache_hint" && !operands_.empty()) {
        operands_.pop_back();
      } else if (!word.starts_with("L1::") && !word.starts_with("L2::")) {
        // Programs wait for other blocks with a load that passes the L1 cache.
        modifiers_.push_back(
            is_volatile && word == "cg" && opcode_ == "ld" ? "cv" : word);
      }
    }
    // Such a minus is part of the instruction, and turns the result signed.
    if (opcode_ == "vmad" && std::ranges::any_of(operands_, [](auto& it) {
          return it.terms[0].starts_with('-');
        })) {
      opcode_ = "";
    }
    if (opcode_ == "red") {
      opcode_ = "atom";
      operands_.insert(operands_.begin(), {{"uncuda_sink"}});
    }
  }
  Instruction(const Instruction&) = delete;
  Instruction& operator=(const Instruction&) = delete;

  std::optional<std::string> spell() {
    if (opcode_ == "mma") {
      return matrix_product();
    }
    const auto [first, last] = patterns().equal_range(opcode_);
    for (auto it = first; it != last; ++it) {
      if (fits(it->second)) {
        const std::string_view meaning = it->second.form->meaning;
        return meaning.starts_with('=') ? assignment(meaning.substr(1))
                                        : expand(meaning);
      }
    }
    return {};
  }

 private:
  bool fits(const Pattern& pattern) {
    chosen_.clear();
    for (const Parts& choices : pattern.needed) {
      const auto found = std::ranges::find_first_of(modifiers_, choices);
      if (found == modifiers_.end()) {
        return false;
      }
      chosen_.push_back(*found);
    }
    const auto is_allowed = [&](std::string_view modifier) {
      return has(pattern.allowed, modifier);
    };
    const auto has_kind = [](const Type* type, std::string_view kinds) {
      return kinds.find(type->kind) != std::string::npos;
    };
    return std::ranges::all_of(modifiers_, is_allowed) &&
           std::ranges::equal(types_, pattern.kinds, has_kind) &&
           (pattern.form->meaning.empty() ||
            operands_.size() == pattern.operands);
  }

  std::string mode() const {
    static const Parts kKnown = split(kModes, " ");
    std::string text = "0";
    for (const std::string_view word : kKnown) {
      if (word == opcode_ || has(modifiers_, word)) {
        text += " | @is::" + std::string(word) + '_';
      }
    }
    return text;
  }

  std::string read(std::size_t at, std::string_view type) const {
    const std::string value = joined(operands_[at].terms);
    const unsigned shift = element_ == 0 ? 0 : element_ * types_.back()->bits;
    return "@get<" + std::string(type) +
           (has(modifiers_, "ftz") ? ", " + mode() : "") + ">(" +
           (shift == 0 ? value
                       : '(' + value + ") >> " + std::to_string(shift)) +
           ')';
  }

  std::string address(std::size_t at) const {
    const bool is_shared = std::ranges::any_of(
        modifiers_, [](auto word) { return word.starts_with("shared"); });
    // Not by `read`, since it is the same for each element.
    return (is_shared ? "(char*)::__cvta_shared_to_generic("
                      : "(char*)(@U64)(") +
           joined(operands_[at].terms) + ')';
  }

  std::string part(std::size_t at) const {
    return std::to_string(operands_[at].part_from) + ", " +
           std::to_string(operands_[at].part_bits);
  }

  // Takes the letter that says how, if there is one.
  std::string operand(std::size_t at, std::string_view& rest) const {
    const char how = rest.empty() ? ' ' : rest[0];
    if (std::string_view("dsulparv").find(how) == std::string::npos) {
      return read(at, types_.back()->spelling);
    }
    rest.remove_prefix(1);
    switch (how) {
      case 'd':
      case 's':
        return read(at, types_[how == 'd' ? 0 : 1]->spelling);
      case 'a':
        return address(at);
      case 'v':
        return "@extract(" + read(at, types_[at]->spelling) + ", " + part(at) +
               ')';
      case 'r':
        return joined(operands_[at].terms);
      default:
        return read(at, how == 'u' ? "@U32" : how == 'l' ? "@U64" : "bool");
    }
  }

  std::string property(char letter) const {
    switch (letter) {
      case 'D':
      case 'S':
        return std::string(types_[letter == 'D' ? 0 : 1]->spelling);
      case 'T':
        return std::string(types_.back()->spelling);
      case 'M':
        return mode();
      case 'V':
        return std::to_string(operands_[0].terms.size());
      case 'R':
        return std::string(opcode_);
      case 'P':
        return part(0);
      case 'I':
        return std::to_string(element_);
      case 'Q':
        return operands_[0].second.empty() ? "uncuda_sink"
                                           : operands_[0].second;
      default:
        return std::string(chosen_[letter - 'A']);
    }
  }

  std::string expand(std::string_view rest) const {
    std::string text;
    for (auto at = rest.find('$'); at != std::string::npos;
         at = rest.find('$')) {
      const char letter = rest[at + 1];
      text += rest.substr(0, at);
      rest.remove_prefix(at + 2);
      text += letter <= '9' ? operand(letter - '0', rest) : property(letter);
    }
    return text.append(rest);
  }

  std::string assignment(std::string_view value) {
    const unsigned elements = types_.back()->elements;
    const unsigned bits = types_[0]->bits * types_[0]->elements / elements;
    std::string text = expand("@put($0r, ");
    for (element_ = 0; element_ < elements; ++element_) {
      const std::string one = expand("@finish<$D, $M>(") + expand(value) + ')';
      text += element_ == 0 ? "" : " | ";
      text += elements == 1 ? one
                            : "@at_bit(" + std::to_string(element_ * bits) +
                                  ", " + one + ')';
    }
    return text + ')';
  }

  // The sizes of the vectors imply the shape, for all but Volta's quad pairs.
  std::optional<std::string> matrix_product() const {
    static const Parts kAllowed = split(
        "sync aligned row col satfinite rn m8n8k4 m8n8k16 m8n8k32 m16n8k4 "
        "m16n8k8 m16n8k16 m16n8k32 m16n8k64",
        " ");
    const auto is_allowed = [](auto word) { return has(kAllowed, word); };
    if (types_.size() != 4 || operands_.size() != 4 ||
        !std::ranges::all_of(modifiers_, is_allowed) ||
        name_.find(".row.col.") == std::string::npos ||
        (has(modifiers_, "m8n8k4") && types_[1]->name != "f64")) {
      return {};
    }
    std::string text = expand("@scatter(@multiply_matrices<$D, $S, ");
    text += std::string(types_[2]->spelling) + expand(", $T, $M>(");
    for (std::size_t at = 1; at < 4; ++at) {
      text += types_[at]->name == "f64" ? "@gather<@U64>(" : "@gather<@U32>(";
      text += joined(operands_[at].terms) + (at < 3 ? "), " : ")), ");
    }
    return text + expand("$0r)");
  }

  const std::string name_;
  std::vector<Operand> operands_;
  std::string_view opcode_;
  Parts modifiers_;
  std::vector<const Type*> types_;
  // The modifiers that the form needs, as they were given.
  Parts chosen_;
  unsigned element_ = 0;
};

}  // namespace

std::optional<std::string> spell(Statement instruction, bool is_volatile) {
  return Instruction(std::move(instruction), is_volatile).spell();
}

}  // namespace uncuda::kernels::ptx
