// The JSON that probes, reports and cards are made of.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace uncuda::probe {

using Json = nlohmann::ordered_json;

// The value at a path such as "gpu/name" or "devices/0"; null if there is none.
const Json& at(const Json& json, std::string_view path);

// Each gives its empty value when the path is absent or holds another type.
std::string text_at(const Json& json, std::string_view path);
std::optional<std::int64_t> integer_at(const Json& json, std::string_view path);
bool is_true(const Json& json, std::string_view path);

// Bytes that are not UTF-8, as libraries may print, become U+FFFD.
std::string to_text(const Json& json);

}  // namespace uncuda::probe
