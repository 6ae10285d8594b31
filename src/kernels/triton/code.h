// The C++ that is being written: one function for a program instance, and one
// for each loop over a tile. A compiler is much quicker on many small
// functions, and loops that are alike are compiled once.
#pragma once

#include <uncuda/kernels/triton.h>

#include "kernels/triton/elements.h"

namespace uncuda::triton {

class Function {
 public:
  void add(std::string line) {
    lines_.push_back(std::move(line));
  }
  // Variables are declared at the top, so that a `goto` may pass any line.
  std::string declare(const std::string& type);
  std::string define(const std::string& type, const std::string& value);
  // The parameter that gets this value of the caller's.
  std::string capture(const std::string& type, const std::string& argument);

 private:
  friend class Code;

  std::string body() const;

  Words variables_, lines_, parameters_, arguments_;
};

class Code {
 public:
  Function& current() {
    return *current_;
  }
  void add(std::string line) {
    current_->add(std::move(line));
  }

  // A pointer to new scratch memory. That is its own from the first line that
  // mentions it to the last, and through any loop that it is carried into.
  std::string buffer(const Element& element, std::int64_t count);

  // What `write` adds is repeated, after a head such as `while (x)`.
  void repeat(const std::string& head, const std::function<void()>& write);
  // What `write` adds goes into a function of its own, which is called here.
  void call(const std::function<void()>& write);

  std::string label() {
    return "label" + std::to_string(++labels_);
  }

  // Takes the text of a `checks::Site`, and gives its number.
  std::string add_site(std::string site) {
    sites_.push_back(std::move(site));
    return std::to_string(sites_.size() - 1);
  }

  std::string finish(
      const std::string& name, bool spins, const Translation& about);

 private:
  struct Span {
    std::size_t first, last;
  };

  std::vector<Span> lifetimes() const;
  // Each buffer's offset, and then the end of all.
  Shape place_buffers() const;

  Function program_;
  Function* current_ = &program_;
  // By their parameters and bodies.
  std::map<std::string, std::string> names_;
  Words sites_;
  Shape buffer_bytes_;
  // Lines of the program. An inner loop comes before its outer one.
  std::vector<Span> loops_;
  int labels_ = 0;
};

}  // namespace uncuda::triton
