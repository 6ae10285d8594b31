// Inline PTX is respelled as CUDA's `asm` statement, to which the translator of
// CUDA source then gives its meaning.
#include <algorithm>
#include <utility>

#include "kernels/triton/translator.h"

namespace uncuda::triton {
namespace {

// What they give depends on how a GPU deals a tensor out to threads.
void refuse_threads(const std::string& text) {
  for (const char* word :
       {"%tid", "%ntid", "%laneid", "%lanemask", "%warpid", "shfl.", "vote.",
        "match.", "redux.", "activemask", "elect.", "mma.", "ldmatrix",
        "stmatrix", "movmatrix", "bar.", "barrier."}) {
    if (text.find(word) != std::string::npos) {
      throw Unsupported(
          std::string("inline PTX with `") + word +
          "`, which needs the threads of a GPU");
    }
  }
}

// LLVM's `$0` and `${0}` become `%0`. Registers with names stay as they are.
std::string in_cudas_spelling(const std::string& text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with("${") && rest.find('}') != std::string_view::npos) {
      result +=
          rest.starts_with("${:uid}")
              ? "%="
              : '%' + std::string(rest.substr(2, rest.find_first_of(":}") - 2));
      at += rest.find('}');
    } else if (rest.starts_with("$$")) {
      result += text[at++];
    } else if (text[at] == '\n') {
      result += "\\n";
    } else if (text[at] == '"' || text[at] == '\\') {
      result += {'\\', text[at]};
    } else {
      result += text[at] == '$' ? '%' : std::max(text[at], ' ');
    }
  }
  return result;
}

// A letter for each output, and then for each input.
std::string letters_of(const std::string& constraints) {
  std::string letters;
  for (std::size_t at = 0; at < constraints.size();
       at = std::min(constraints.find(',', at), constraints.size()) + 1) {
    const char letter =
        constraints.at(constraints.find_first_not_of("=& ", at));
    if (letter != '~') {
      letters += letter == 'c' || letter == 'b' ? 'h' : letter;
    }
  }
  return letters;
}

// Elements of under 32 bits share a register, if there are several in a pack.
std::size_t sharing_a_register(const Element& element, std::int64_t pack) {
  return std::clamp<std::int64_t>(4 / element.bytes, 1, pack);
}

}  // namespace

TileList Translator::write_assembly(const Operation& operation) {
  is_cuda_ = true;
  const std::string text = operation.text("asm_string");
  refuse_threads(text);
  const std::string letters = letters_of(operation.text("constraints"));
  const std::int64_t pack = operation.number("packed_element");
  return map_in_packs(operation, pack, [&](const TileList& given) {
    Function& function = tiles_.code.current();
    Words registers, outputs, inputs;
    const auto add_register = [&](Words& list, const char* mode,
                                  const std::string& value) {
      const char letter = letters.at(registers.size());
      const bool is_tied = letter >= '0' && letter <= '9';
      const char kind = is_tied ? letters.at(letter - '0') : letter;
      registers.push_back(function.define(
          kind == 'h'                  ? "U16"
          : kind == 'l' || kind == 'd' ? "U64"
                                       : "U32",
          value));
      if (is_tied) {
        function.add(
            registers.at(letter - '0') + " = " + registers.back() + ';');
      }
      list.push_back(
          std::string("\"") + mode + kind + "\"(" + registers.back() + ")");
    };
    for (const Element* element : elements_of(operation.results)) {
      for (std::size_t done = 0; std::cmp_less(done, pack);
           done += sharing_a_register(*element, pack)) {
        add_register(outputs, "+", "0");
      }
    }
    for (std::size_t at = 0; at < given.size();) {
      const Element& element = *given[at]->element;
      Words parts;
      while (parts.size() < sharing_a_register(element, pack)) {
        parts.push_back(
            "copy_bits<U64>(" + tiles_.text_of(given.at(at++)) + ") << " +
            std::to_string(parts.size() * element.bytes * 8));
      }
      add_register(inputs, "", joined(parts, " | "));
    }
    function.add(
        "asm volatile(\"" + in_cudas_spelling(text) +
        "\" : " + joined(outputs) + " : " + joined(inputs) + ");");
    TileList results;
    std::size_t next = 0;
    for (const Element* element : elements_of(operation.results)) {
      const std::size_t sharing = sharing_a_register(*element, pack);
      for (std::size_t at = 0; std::cmp_less(at, pack); ++at) {
        const std::string bits =
            registers[next + (at / sharing)] + " >> " +
            std::to_string(at % sharing * element->bytes * 8);
        results.push_back(tiles_.define(
            *element, "copy_bits<" + element->holder + ">(" + bits + ")"));
      }
      next += pack / sharing;
    }
    return results;
  });
}

}  // namespace uncuda::triton
