// How a probe, in its own process, tells the doctor what it has learnt.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

namespace uncuda::probe::child {

// A place in the probe's JSON result. What is assigned to it is sent at once,
// so a later crash does not lose it. Fill arrays in order.
//
//   result()["devices"][0]["name"].set(name);
class Report {
 public:
  explicit Report(std::string pointer) : pointer_(std::move(pointer)) {}

  Report operator[](std::string_view key) const;
  Report operator[](std::integral auto index) const {
    return Report(pointer_ + "/" + std::to_string(index));
  }

  void set(std::string_view text) const {
    send('s', text);
  }
  void set(double number) const;
  void set(std::integral auto number) const {
    if constexpr (std::same_as<decltype(number), bool>) {
      send('j', number ? "true" : "false");
    } else {
      send('j', std::to_string(number));
    }
  }

 private:
  void send(char kind, std::string_view value) const;

  std::string pointer_;
};

inline Report result() {
  return Report("");
}

}  // namespace uncuda::probe::child
