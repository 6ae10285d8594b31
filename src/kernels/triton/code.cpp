#include "kernels/triton/code.h"

#include <algorithm>
#include <numeric>

namespace uncuda::triton {
namespace {

constexpr std::int64_t kAlignment = 64;

// A line mentions a buffer as this, which no literal has, and its number.
constexpr char kMark = '\a';

// Gives each to `replace`.
template <typename Replace>
std::string with_buffers(const std::string& line, Replace replace) {
  std::string text;
  std::size_t done = 0;
  for (std::size_t at = 0;
       (at = line.find(kMark, done)) != std::string::npos;) {
    text.append(line, done, at - done);
    done = std::min(line.find_first_not_of("0123456789", at + 1), line.size());
    text += replace(std::stoul(line.substr(at + 1, done - at)));
  }
  return text.append(line, done);
}

}  // namespace

std::string Function::declare(const std::string& type) {
  const std::string name = 'v' + std::to_string(variables_.size());
  variables_.push_back(type + ' ' + name + ';');
  return name;
}

std::string Function::define(
    const std::string& type, const std::string& value) {
  const std::string name = declare(type);
  add(name + " = " + value + ';');
  return name;
}

std::string Function::capture(
    const std::string& type, const std::string& argument) {
  const auto found = std::ranges::find(arguments_, argument);
  const std::string name = 'p' + std::to_string(found - arguments_.begin());
  if (found == arguments_.end()) {
    arguments_.push_back(argument);
    parameters_.push_back(type + ' ' + name);
  }
  return name;
}

std::string Function::body() const {
  return "{\n" + joined(variables_, " ") + '\n' + joined(lines_, "\n") +
         "\n}\n";
}

std::string Code::buffer(const Element& element, std::int64_t count) {
  if (current_ != &program_) {
    throw Unsupported("a tensor in a combining function");
  }
  buffer_bytes_.push_back(
      (((count * element.bytes) - 1) | (kAlignment - 1)) + 1);
  return "((" + element.holder + "*)" + kMark +
         std::to_string(buffer_bytes_.size() - 1) + ")";
}

void Code::repeat(const std::string& head, const std::function<void()>& write) {
  const std::size_t first = program_.lines_.size();
  add(head + " {");
  write();
  add("}");
  if (current_ == &program_) {
    loops_.push_back({first, program_.lines_.size()});
  }
}

void Code::call(const std::function<void()>& write) {
  if (current_ != &program_) {
    throw Unsupported("a tensor in a combining function");
  }
  Function loop;
  current_ = &loop;
  write();
  current_ = &program_;
  const std::string text = "(" + joined(loop.parameters_) + ") " + loop.body();
  const auto known =
      names_.emplace(text, "loop" + std::to_string(names_.size())).first;
  add(known->second + "(" + joined(loop.arguments_) + ");");
}

std::vector<Code::Span> Code::lifetimes() const {
  std::vector<Span> lives(buffer_bytes_.size(), {SIZE_MAX, 0});
  for (std::size_t at = 0; at < program_.lines_.size(); ++at) {
    with_buffers(program_.lines_[at], [&](std::size_t buffer) {
      lives.at(buffer) = {std::min(lives.at(buffer).first, at), at};
      return "";
    });
  }
  for (const Span loop : loops_) {
    for (Span& life : lives) {
      if (life.first <= loop.first && life.last >= loop.first) {
        life.last = std::max(life.last, loop.last);
      }
    }
  }
  return lives;
}

// Each takes the lowest gap, so that few lines of the cache are used.
Shape Code::place_buffers() const {
  const std::vector<Span> lives = lifetimes();
  std::vector<std::size_t> order(lives.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t it) { return lives[it].first; });
  Shape offsets(lives.size() + 1);
  std::map<std::int64_t, std::size_t> living;
  for (const std::size_t buffer : order) {
    std::erase_if(living, [&](const auto& other) {
      return lives[other.second].last < lives[buffer].first;
    });
    std::int64_t& offset = offsets[buffer];
    for (const auto& [start, other] : living) {
      if (offset + buffer_bytes_[buffer] <= start) {
        break;
      }
      offset = start + buffer_bytes_[other];
    }
    living[offset] = buffer;
    offsets.back() = std::max(offsets.back(), offset + buffer_bytes_[buffer]);
  }
  return offsets;
}

std::string Code::finish(
    const std::string& name, bool spins, const Translation& about) {
  const Shape offsets = place_buffers();
  std::string text =
      "#include <uncuda/kernels/tile_elements.h>\nnamespace uncuda::tiles {\n";
  for (const auto& [definition, loop] : names_) {
    text.append("[[gnu::noinline, gnu::flatten]] static void ")
        .append(loop)
        .append(definition);
  }
  text +=
      "static void run(const I64* arguments, const I32* ids, char* scratch) ";
  text += with_buffers(program_.body(), [&](std::size_t buffer) {
    return "(scratch + " + std::to_string(offsets[buffer]) + ")";
  });
  std::string sites = "{}";
  if (!sites_.empty()) {
    text += "static const I64 written[] = {";
    for (std::size_t at = 0; at < about.parameters.size(); ++at) {
      text +=
          about.parameters[at].is_written ? std::to_string(8 * at) + ", " : "";
    }
    text += "-1};\n";
    sites = "{sites, " + std::to_string(sites_.size()) +
            (about.writes_anywhere ? "}" : ", written}");
    text += "static const checks::Site sites[] = {" + joined(sites_) + "};\n";
  }
  return text + "extern \"C\" const Kernel uncuda_kernel{" +
         joined(
             {spell_string(name), "run", std::to_string(offsets.back()),
              spins ? "true" : "false", sites}) +
         "};\n}\n";
}

}  // namespace uncuda::triton
