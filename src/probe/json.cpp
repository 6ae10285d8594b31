#include "probe/json.h"

#include <charconv>

namespace uncuda::probe {

const Json& at(const Json& json, std::string_view path) {
  static const Json kNull;
  if (path.empty()) {
    return json;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }
  const std::string key(path.substr(0, path.find('/')));
  path.remove_prefix(std::min(path.size(), key.size() + 1));
  if (json.is_array()) {
    std::size_t index = json.size();
    std::from_chars(key.data(), key.data() + key.size(), index);
    return index < json.size() ? at(json[index], path) : kNull;
  }
  const auto found = json.find(key);
  return found == json.end() ? kNull : at(*found, path);
}

std::string text_at(const Json& json, std::string_view path) {
  const Json& value = at(json, path);
  return value.is_string() ? value.get<std::string>() : "";
}

std::optional<std::int64_t> integer_at(
    const Json& json, std::string_view path) {
  const Json& value = at(json, path);
  if (!value.is_number() || !(std::abs(value.get<double>()) < 0x1p62)) {
    return std::nullopt;
  }
  return value.get<std::int64_t>();
}

bool is_true(const Json& json, std::string_view path) {
  return at(json, path) == true;
}

std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace uncuda::probe
