#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <ctime>
#include <regex>

#include "probe/cards/cards.h"
#include "probe/cards/details.h"

namespace uncuda::probe::cards {
namespace {

constexpr std::size_t kMostDevices = 1024;

struct Fields {
  const char* parent;
  Type type;
  std::vector<const char*> keys;
};

// Any of these may be null or absent.
const std::vector<Fields> kCardFields{
    {"",
     Type::kObject,
     {"gpu", "environment", "stack", "memory", "device", "probe",
      "risk_estimate", "compute_check", "mpi", "meta"}},
    {"", Type::kArray, {"devices", "known_issues"}},
    {"gpu/", Type::kText, {"name", "compute_capability", "source"}},
    {"gpu/",
     Type::kNumber,
     {"index", "major", "minor", "multi_processor_count"}},
    {"gpu/", Type::kMegabytes, {"total_vram_mb"}},
    {"device/",
     Type::kObject,
     {"nvml", "nvml_system", "cuda_attributes", "derived"}},
    {"device/nvml/",
     Type::kObject,
     {"pci", "clocks_mhz", "power_w", "utilization_percent"}},
    {"environment/",
     Type::kText,
     {"os_name", "os_version", "platform", "python_version"}},
    {"environment/", Type::kBoolean, {"is_wsl", "is_container"}},
    {"stack/", Type::kText, {"torch_version", "torch_cuda_version"}},
    {"stack/",
     Type::kBoolean,
     {"torch_available", "cuda_available", "nvml_available"}},
    {"stack/", Type::kNumber, {"cuda_device_count", "nvml_device_count"}},
    {"stack/", Type::kObject, {"cuda_runtime", "cublas", "cublaslt"}},
    {"memory/",
     Type::kMegabytes,
     {"driver_total_mb", "driver_free_at_scan_mb", "driver_used_at_scan_mb",
      "cuda_runtime_free_mb", "process_allocatable_mb", "safe_allocatable_mb",
      "safety_margin_mb"}},
    {"memory/", Type::kBoolean, {"probe_is_lower_bound"}},
    {"probe/", Type::kBoolean, {"available"}},
    {"probe/",
     Type::kMegabytes,
     {"attempted_mb", "allocated_mb", "safe_allocatable_mb",
      "safety_margin_mb"}},
    {"risk_estimate/", Type::kText, {"risk_level"}},
    {"risk_estimate/", Type::kMegabytes, {"available_mb"}},
    {"risk_estimate/",
     Type::kNumber,
     {"required_mb", "remaining_mb", "usage_ratio"}},
};
const std::vector<Fields> kDeviceFields{
    {"", Type::kText, {"name", "vendor", "kind"}},
    {"", Type::kBoolean, {"usable"}},
    {"", Type::kMegabytes, {"total_mb", "free_mb", "used_mb"}},
};

const char* name_of(Type type) {
  constexpr std::array kNames{"object", "array",  "string", "boolean",
                              "number", "number", "string"};
  return kNames[static_cast<std::size_t>(type)];
}

// Seconds since 1970. A time without a zone is taken as UTC.
std::optional<std::int64_t> parse_time(const std::string& text) {
  static const std::regex kIso8601(
      R"((\d{4})-(\d\d)-(\d\d)[T ]([01]\d|2[0-3]):([0-5]\d))"
      R"((?::([0-5]\d|60)(?:[.,]\d+)?)?(?:Z|([+-]\d\d):?(\d\d)?)?)");
  std::smatch match;
  if (text.size() > 64 || !std::regex_match(text, match, kIso8601)) {
    return std::nullopt;
  }
  const auto part = [&](int group) {
    return match[group].matched ? std::stoi(match[group]) : 0;
  };
  const auto date = std::chrono::year(part(1)) / part(2) / part(3);
  if (!date.ok()) {
    return std::nullopt;
  }
  const std::int64_t days =
      std::chrono::sys_days(date).time_since_epoch().count();
  const int zone_minutes = match.str(7).starts_with('-') ? -part(8) : part(8);
  const std::int64_t hours = (days * 24) + part(4) - part(7);
  return (((hours * 60) + part(5) - zone_minutes) * 60) + part(6);
}

class Validator {
 public:
  explicit Validator(const Json& card) : card_(card) {}

  void check_structure() {
    if (!card_.is_object()) {
      error("", std::string("a card is an object, not ") + card_.type_name());
      return;
    }
    const std::string schema = text_at(card_, "schema");
    if (!schema.starts_with("vramcard@")) {
      error("schema", "must be a string that starts with vramcard@");
    }
    for (const char* section : {"gpu", "environment", "stack", "memory"}) {
      if (at(card_, section).is_null()) {
        error(section, "is missing");
      }
    }
    if (at(card_, "devices").size() > kMostDevices) {
      error(
          "devices",
          "has more than " + std::to_string(kMostDevices) + " entries");
      return;
    }
    for_each_field(
        [&](const std::string& path, Type type) { check_type(path, type); });
  }

  void check_header() {
    const std::string schema = text_at(card_, "schema");
    if (schema.starts_with("vramcard@") && schema != kSchema) {
      warning("schema", "is not the known version, " + std::string(kSchema));
    }
    constexpr int kClockSkew = 300;
    if (const auto time = parse_time(text_at(card_, "generated_at")); !time) {
      error("generated_at", "must be an ISO 8601 time");
    } else if (*time > std::time(nullptr) + kClockSkew) {
      warning("generated_at", "is in the future");
    }
  }

  void check_gpu() {
    if (text_at(card_, "gpu/name").empty()) {
      warning("gpu/name", "is empty: no accelerator was found");
    }
    const auto major = integer_at(card_, "gpu/major");
    const auto minor = integer_at(card_, "gpu/minor");
    const std::string capability = text_at(card_, "gpu/compute_capability");
    if (major && minor && !capability.empty() &&
        capability != std::to_string(*major) + "." + std::to_string(*minor)) {
      error("gpu/compute_capability", "differs from major.minor");
    }
    const char* from_nvml = "device/nvml/compute_capability";
    if (const std::string text = text_at(card_, from_nvml);
        !text.empty() && !capability.empty() && text != capability) {
      warning(from_nvml, "differs from gpu.compute_capability");
    }
    for (const auto& [attribute, key] :
         {std::pair("compute_capability_major", "major"),
          std::pair("compute_capability_minor", "minor"),
          std::pair("multiprocessor_count", "multi_processor_count")}) {
      const std::string path =
          std::string("device/cuda_attributes/") + attribute;
      if (std::abs(number(path) - number(std::string("gpu/") + key)) > 0) {
        warning(path, std::string("differs from gpu.") + key);
      }
    }
    const Json& level = at(card_, "risk_estimate/risk_level");
    const Json levels{nullptr, "low", "medium", "high", "critical", "unknown"};
    if (std::find(levels.begin(), levels.end(), level) == levels.end()) {
      error("risk_estimate/risk_level", "is not a known level");
    }
  }

  void check_memory() {
    for_each_field([&](const std::string& path, Type type) {
      if (type == Type::kMegabytes && number(path) < 0) {
        error(path, "is negative");
      }
    });
    const char* total = "memory/driver_total_mb";
    const char* free = "memory/driver_free_at_scan_mb";
    const char* used = "memory/driver_used_at_scan_mb";
    const char* allocatable = "memory/process_allocatable_mb";
    const char* safe = "memory/safe_allocatable_mb";
    at_most("error", free, total);
    at_most("error", used, total);
    at_most("error", safe, allocatable);
    at_most("warning", allocatable, free);
    if (std::abs(number(safe) - number("probe/safe_allocatable_mb")) > 0) {
      error(safe, "differs from probe.safe_allocatable_mb");
    }
    // Our `used` leaves out the driver's reservation, and vramsuite's has it.
    const double gap = number(total) - number(free) - number(used);
    if (std::fmin(
            std::abs(gap),
            std::abs(gap - number("device/nvml/memory_reserved_mb"))) >
        0.02 * number(total)) {
      warning(total, "is more than 2% from free plus used");
    }
    if (std::abs(number("gpu/total_vram_mb") - number(total)) >
        0.01 * number(total)) {
      warning(total, "is more than 1% from gpu.total_vram_mb");
    }
  }

  bool has_errors = false;
  Json issues = Json::array();

 private:
  template <typename Visit>
  void for_each_field(Visit visit) {
    const auto visit_all = [&](const std::string& root, const auto& table) {
      for (const Fields& fields : table) {
        for (const char* key : fields.keys) {
          visit(root + fields.parent + key, fields.type);
        }
      }
    };
    visit_all("", kCardFields);
    for (const Detail& detail : nvml_details()) {
      visit("device/nvml/" + detail.path, detail.type);
    }
    for (const Detail& detail : cuda_attributes()) {
      visit("device/cuda_attributes/" + detail.path, detail.type);
    }
    const Json& devices = at(card_, "devices");
    for (std::size_t index = 0; devices.is_array() && index < devices.size();
         ++index) {
      const std::string path = "devices/" + std::to_string(index);
      visit(path, Type::kObject);
      visit_all(path + "/", kDeviceFields);
    }
  }

  void check_type(const std::string& path, Type type) {
    const Json& value = at(card_, path);
    const std::string found = value.type_name();
    const bool is_code = type == Type::kName && value.is_number();
    if (!value.is_null() && found != name_of(type) && !is_code) {
      error(
          path,
          "must be of type " + std::string(name_of(type)) + ", not " + found);
    } else if (value.is_number() && !integer_at(value, "")) {
      error(path, "is too large");
    }
  }

  // NaN for null, so that no comparison with it holds.
  double number(const std::string& path) const {
    const Json& value = at(card_, path);
    return value.is_number() ? value.get<double>() : std::nan("");
  }

  void at_most(const char* level, const char* path, const char* limit) {
    if (number(path) > number(limit)) {
      add(level, path, "exceeds " + dotted(limit));
    }
  }

  void add(
      std::string_view level, const std::string& path,
      const std::string& message) {
    has_errors = has_errors || level == "error";
    issues.push_back(
        {{"level", level}, {"field", dotted(path)}, {"message", message}});
  }
  void error(const std::string& path, const std::string& message) {
    add("error", path, message);
  }
  void warning(const std::string& path, const std::string& message) {
    add("warning", path, message);
  }

  const Json& card_;
};

}  // namespace

Json structure_errors(const Json& card) {
  Validator validator(card);
  validator.check_structure();
  return validator.issues;
}

Json validate(const Json& card) {
  Validator validator(card);
  validator.check_structure();
  const bool is_sound = !validator.has_errors;
  if (card.is_object()) {
    validator.check_header();
  }
  if (is_sound) {
    validator.check_gpu();
    validator.check_memory();
  }
  return {
      {"schema", at(card, "schema")},
      {"valid", !validator.has_errors},
      {"issues", validator.issues}};
}

}  // namespace uncuda::probe::cards
