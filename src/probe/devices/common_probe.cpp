#include <cstdio>
#include <cstdlib>

#include "probe/child/loading.h"
#include "probe/devices/probing.h"

namespace uncuda::probe::devices {

std::optional<Api> Api::open(const Names& candidates) {
  result()["usable"].set(false);
  result()["device_count"].set(0);
  auto library = child::open_and_report(candidates);
  return library ? std::optional(Api(*library)) : std::nullopt;
}

std::optional<Api> Api::open_quietly(const Names& candidates) {
  std::vector<LoadAttempt> attempts;
  auto library = Library::open(candidates, attempts);
  return library ? std::optional(Api(*library)) : std::nullopt;
}

void Api::check(const char* function, int status) {
  if (status == 0) {
    return;
  }
  result()["status"].set(status);
  // Level Zero's large statuses are documented in hexadecimal.
  Text number;
  std::snprintf(
      number.data, Text::kCapacity, status >= 0x70000000 ? "%#x" : "%d",
      status);
  throw std::runtime_error(std::string(function) + " returned " + number.data);
}

void report_count(std::int64_t count) {
  result()["device_count"].set(count);
  result()["usable"].set(count > 0);
}

void report_visibility(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (const auto value = platform::find_variable(name)) {
      result()["hidden_by"].set(std::string(name) + "=" + *value);
      return;
    }
  }
}

Report report_device(
    std::int64_t index, std::string_view vendor, std::string_view kind) {
  Report device = result()["devices"][index];
  device["vendor"].set(vendor);
  device["kind"].set(kind);
  return device;
}

void report_address(const Report& device, const char* address) {
  std::array<unsigned, 4> fields{};
  for (std::size_t at = 0; at < fields.size(); ++at) {
    char* end = nullptr;
    fields[at] = std::strtoul(address, &end, 16);
    if (end == address || *end != "::."[at]) {
      return;
    }
    address = end + 1;
  }
  report_address(device, fields[0], fields[1], fields[2], fields[3]);
}

void report_address(
    const Report& device, unsigned domain, unsigned bus, unsigned slot,
    unsigned function) {
  Text address;
  std::snprintf(
      address.data, Text::kCapacity, "%04x:%02x:%02x.%x", domain, bus, slot,
      function);
  device["pci_address"].set(address.data);
}

void report_memory(
    const Report& device, std::uint64_t free_bytes, std::uint64_t total_bytes) {
  device["total_mb"].set(total_bytes / kMib);
  device["free_mb"].set(free_bytes / kMib);
}

std::string_view vendor_of(unsigned id) {
  switch (id) {
    case 0x10de:
      return "nvidia";
    case 0x1002:
      return "amd";
    case 0x8086:
      return "intel";
    case 0x19e5:
      return "huawei";
    case 0xcabc:
      return "cambricon";
    case 0x1da3:
      return "habana";
    case 0x1d94:
      return "hygon";
    case 0x1ed5:
      return "moore_threads";
    default:
      return "";
  }
}

std::string dotted(std::initializer_list<std::int64_t> numbers) {
  std::string text;
  for (const std::int64_t number : numbers) {
    text += (text.empty() ? "" : ".") + std::to_string(number);
  }
  return text;
}

}  // namespace uncuda::probe::devices
