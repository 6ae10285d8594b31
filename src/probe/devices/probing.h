// What the device probes have in common.
#pragma once

#include <array>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "probe/child/registry.h"
#include "probe/child/report.h"
#include "probe/devices/interfaces/symbol.h"
#include "probe/library.h"
#include "probe/platform/vendors.h"

namespace uncuda::probe::devices {

using child::Arguments;
using child::Registration;
using child::Report;
using child::result;
using platform::candidates;
using platform::library_files;
using platform::variable;

constexpr std::uint64_t kMib = 1 << 20;

// Calls a vendor's library.
class Api {
 public:
  explicit Api(Library library) : library_(std::move(library)) {}

  // Reports `found`, `library_path`, and no devices so far.
  static std::optional<Api> open(const Names& candidates);
  // For a library that another probe reports on.
  static std::optional<Api> open_quietly(const Names& candidates);

  // For what the probe cannot do without: reports `status` and throws.
  template <typename... Parameters>
  void require(
      Symbol<int(Parameters...)> symbol,
      std::type_identity_t<Parameters>... arguments) const {
    check(
        symbol.name,
        library_.get<int(Parameters...)>(symbol.name)(arguments...));
  }

  // Empty if the library lacks the function.
  template <typename... Parameters>
  std::optional<int> status(
      Symbol<int(Parameters...)> symbol,
      std::type_identity_t<Parameters>... arguments) const {
    auto* function = library_.find<int(Parameters...)>(symbol.name);
    return function ? std::optional(function(arguments...)) : std::nullopt;
  }

  // False if the call fails or the library lacks it.
  template <typename... Parameters>
  bool ask(
      Symbol<int(Parameters...)> symbol,
      std::type_identity_t<Parameters>... arguments) const {
    return status(symbol, arguments...) == 0;
  }

  template <typename... Parameters>
  std::string text(
      Symbol<const char*(Parameters...)> symbol,
      std::type_identity_t<Parameters>... arguments) const {
    auto* function = library_.find<const char*(Parameters...)>(symbol.name);
    const char* answer = function ? function(arguments...) : nullptr;
    return answer ? answer : "";
  }

 private:
  static void check(const char* function, int status);

  Library library_;
};

// Runs an action when its scope ends, however it does.
template <typename Action>
class Finally {
 public:
  explicit Finally(Action action) : action_(std::move(action)) {}
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;
  ~Finally() {
    action_();
  }

 private:
  Action action_;
};

// For a library to fill. It stays terminated even if the library fills it all.
struct Text {
  static constexpr int kCapacity = 256;
  char data[kCapacity + 1] = {};
};

// Reports `device_count`, and `usable` if there is any.
void report_count(std::int64_t count);
// Reports as `hidden_by` the first of these variables that is set.
void report_visibility(std::initializer_list<const char*> variables);

Report report_device(
    std::int64_t index, std::string_view vendor, std::string_view kind);
// In sysfs's form, "0000:3b:00.0", whichever form the library has.
void report_address(const Report& device, const char* address);
void report_address(
    const Report& device, unsigned domain, unsigned bus, unsigned slot,
    unsigned function);
void report_memory(
    const Report& device, std::uint64_t free_bytes, std::uint64_t total_bytes);

// Empty unless the vendor, by its PCI id, makes accelerators.
std::string_view vendor_of(unsigned id);

std::string dotted(std::initializer_list<std::int64_t> numbers);

}  // namespace uncuda::probe::devices
