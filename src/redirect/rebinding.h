// Redirects calls that loaded libraries make through their linkage tables.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace uncuda::redirect {

struct Hook {
  std::string_view symbol;
  void* replacement;
  // Only callers whose file name starts with this are rebound.
  std::string_view caller_prefix;
};

// The address of `symbol` as the loaded library whose file name starts with
// `library_prefix` sees it, or null.
void* find_symbol(std::string_view library_prefix, const char* symbol);

// Holds hooks in place for its lifetime, in the libraries loaded at the time.
// Other threads may be calling the symbols meanwhile.
class Rebinding {
 public:
  // Throws std::system_error, with nothing changed, if a slot is not writable.
  explicit Rebinding(std::span<const Hook> hooks);
  ~Rebinding();
  Rebinding(const Rebinding&) = delete;
  Rebinding& operator=(const Rebinding&) = delete;

  std::size_t slot_count() const {
    return slots_.size();
  }

 private:
  struct Slot {
    void** address;
    void* previous;
    bool read_only;
  };

  void restore() noexcept;

  std::vector<Slot> slots_;
};

}  // namespace uncuda::redirect
