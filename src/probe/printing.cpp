#include "probe/printing.h"

#include <map>
#include <sstream>

namespace uncuda::probe {
namespace {

using Rows = std::vector<Names>;

// As in python/uncuda/_base/marks.py.
std::string mark(const std::string& level) {
  static const std::map<std::string, std::string> marks = {
      {"ok", "[OK]"},
      {"warning", "[!!]"},
      {"error", "[XX]"},
      {"skipped", "[--]"},
      {"note", "[ii]"}};
  return marks.at(level);
}

// What libraries say must not reach the terminal's controls.
std::string plain(const std::string& text) {
  std::string shown;
  bool follows_control = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    // U+0080 to U+009F.
    const bool is_wide_control = byte == 0xc2 && (text[at + 1] & 0xe0) == 0x80;
    const bool is_control = byte < 0x20 || byte == 0x7f || is_wide_control;
    if (!is_control || !follows_control) {
      shown += is_control ? ' ' : text[at];
    }
    follows_control = is_control;
    at += is_wide_control ? 1 : 0;
  }
  return shown;
}

// In characters.
std::size_t width_of(const std::string& text) {
  return std::ranges::count_if(
      text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// Empty if there is no such value.
std::string shown(
    const Json& json, std::string_view path, const std::string& before = "",
    const std::string& after = "") {
  const Json& value = at(json, path);
  if (value.is_null()) {
    return "";
  }
  return before + (value.is_string() ? text_at(value, "") : to_text(value)) +
         after;
}

// The parts that are not empty.
std::string joined(const Names& parts, const char* separator = ", ") {
  std::string text;
  for (const std::string& part : parts) {
    if (!part.empty()) {
      text += (text.empty() ? "" : separator) + part;
    }
  }
  return text;
}

std::string system_line(const Json& result) {
  const std::string python = shown(result, "runtime/python_version", "Python ");
  std::string torch = "torch " + text_at(result, "torch/version");
  if (!is_true(result, "torch/available")) {
    torch = python.empty() ? "Python and torch not examined" : "no torch";
  }
  return "  " + joined({text_at(result, "runtime/platform"), python, torch});
}

Names device_row(const Json& device) {
  std::string halves;
  if (const Json& names = at(device, "half_instructions"); names.is_array()) {
    halves =
        "half precision: " +
        (names.empty() ? "no instructions" : joined(names.get<Names>(), " "));
  }
  return {
      mark(is_true(device, "usable") ? "ok" : "warning"),
      text_at(device, "name"),
      joined(
          {shown(device, "total_mb", "", " MB"),
           shown(device, "free_mb", "", " MB free"),
           is_true(device, "unified_memory") ? "unified memory" : "",
           shown(device, "apple_family", "family Apple"),
           shown(device, "compute_capability", "capability "),
           shown(device, "driver_version", "driver "),
           text_at(device, "pci_address"), halves})};
}

Names library_row(const std::string& name, const Json& library, bool verbose) {
  std::string version;
  for (const char* key :
       {"version_text", "runtime_version_text", "driver_version_text",
        "driver_version"}) {
    version = version.empty() ? shown(library, key) : version;
  }
  const bool is_usable = is_true(library, "usable");
  return {
      mark(is_usable ? "ok" : "skipped"), name,
      joined(
          {version,
           is_usable ? "usable"
                     : joined({"not usable", text_at(library, "error")}),
           verbose ? text_at(library, "library_path") : ""})};
}

void add_mpi_rows(const Json& mpi, bool verbose, Rows& rows) {
  Names parts{text_at(mpi, "display_name") + " " + text_at(mpi, "version")};
  Rows evidence;
  for (const auto& [api, verdict] : at(mpi, "awareness").items()) {
    parts.push_back(api + ": " + text_at(verdict, "answer"));
    evidence.push_back({"", "", api + ": " + text_at(verdict, "evidence")});
  }
  parts.push_back(verbose ? text_at(mpi, "library_path") : "");
  rows.push_back({mark("ok"), "mpi", joined(parts)});
  if (verbose) {
    rows.insert(rows.end(), evidence.begin(), evidence.end());
  }
}

// By name, what was learnt of each vendor's library that was sought.
Json libraries_of(const Json& fingerprint) {
  Json libraries = Json::object();
  const Names others = {"sysfs", "setupapi", "cpu", "cublas", "mpi", "mpi4py"};
  for (const auto& [name, probe] : at(fingerprint, "probes").items()) {
    if (probe.contains("found") && std::ranges::count(others, name) == 0) {
      libraries[name] = probe;
    }
  }
  if (at(fingerprint, "probes").contains("cublas")) {
    libraries["cublas"] = at(fingerprint, "cublas");
    libraries["cublaslt"] = at(fingerprint, "cublaslt");
  }
  return libraries;
}

Names library_lines(const Json& fingerprint, bool verbose) {
  const Json libraries = libraries_of(fingerprint);
  Rows rows;
  Names absent;
  for (const auto& [name, library] : libraries.items()) {
    if (is_true(library, "found")) {
      rows.push_back(library_row(name, library, verbose));
    } else {
      absent.push_back(name);
    }
  }
  if (const Json& mpi = at(fingerprint, "mpi"); is_true(mpi, "found")) {
    add_mpi_rows(mpi, verbose, rows);
  } else if (mpi.contains("unexamined")) {
    rows.push_back({mark("skipped"), "mpi", text_at(mpi, "unexamined")});
  } else if (!mpi.is_null()) {
    absent.emplace_back("mpi");
  }
  if (!absent.empty()) {
    rows.push_back({mark("skipped"), "not found", joined(absent)});
  }
  Names lines = table(rows);
  for (const std::string& name : verbose ? absent : Names()) {
    Names tried;
    for (const Json& attempt : at(libraries, name + "/attempts")) {
      tried.push_back(text_at(attempt, "path"));
    }
    lines.push_back(
        "       " + name + ": tried " +
        (tried.empty() ? "nothing" : joined(tried)));
  }
  return lines;
}

Names compute_lines(const Json& checks) {
  Rows rows;
  for (const auto& [name, check] : checks.items()) {
    const Json& passed = at(check, "passed");
    std::ostringstream detail;
    detail.precision(3);
    if (at(check, "error").is_string()) {
      detail << text_at(check, "error");
    } else {
      detail << "largest error " << at(check, "max_abs_error").get<double>();
    }
    const char* level = is_true(check, "passed") ? "ok" : "error";
    rows.push_back(
        {mark(passed.is_null() ? "skipped" : level), name, detail.str()});
  }
  return table(rows);
}

Names allocation_lines(const Json& probe, bool is_lower_bound) {
  Names lines;
  if (is_true(probe, "available")) {
    lines.push_back(
        shown(probe, "allocated_mb", "  allocated ") +
        shown(probe, "attempted_mb", " of ", " MB; ") +
        shown(probe, "safe_allocatable_mb", "", " MB is safe") +
        (is_lower_bound ? ", and more may be: raise --probe-max-mb" : ""));
  }
  if (!text_at(probe, "error").empty()) {
    lines.push_back(shown(probe, "error", "  "));
  }
  for (const Json& note : at(probe, "notes")) {
    lines.push_back(shown(note, "", "  "));
  }
  return lines;
}

Names finding_lines(const Json& findings) {
  Names lines;
  for (const Json& finding : findings) {
    lines.push_back(
        "  " + mark(text_at(finding, "level")) +
        shown(finding, "message", " "));
    if (!text_at(finding, "fix").empty()) {
      lines.push_back(shown(finding, "fix", "       Fix: "));
    }
  }
  return lines.empty() ? Names{"  " + mark("ok") + " none"} : lines;
}

}  // namespace

Names table(const Rows& rows) {
  std::map<std::size_t, std::size_t> widths;
  for (const Names& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      widths[at] = std::max(widths[at], width_of(plain(row[at])));
    }
  }
  Names lines;
  for (const Names& row : rows) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::string cell = plain(row[at]);
      line.append("  ").append(cell).append(widths[at] - width_of(cell), ' ');
    }
    lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
  }
  return lines;
}

std::string risk_line(const Json& risk) {
  return text_at(risk, "risk_level") + shown(risk, "required_mb", ": ") +
         shown(risk, "available_mb", " of ") + " MB. " +
         text_at(risk, "reason");
}

std::string render(const Json& result, bool verbose) {
  std::string text;
  const auto section = [&](const char* title, const Names& lines) {
    text.append(text.empty() ? "" : "\n").append(title);
    for (const std::string& line : lines) {
      text += "\n" + plain(line);
    }
  };
  section("System", {system_line(result)});
  Rows devices;
  for (const Json& device : at(result, "fingerprint/devices")) {
    devices.push_back(device_row(device));
  }
  section("Devices", table(devices));
  section("Libraries", library_lines(at(result, "fingerprint"), verbose));
  Rows checks;
  for (const Json& check : at(result, "installation/checks")) {
    checks.push_back(
        {mark(text_at(check, "status")), text_at(check, "topic"),
         text_at(check, "detail")});
  }
  if (!checks.empty()) {
    section("Installation", table(checks));
  }
  if (const Json& computed = at(result, "compute_check"); !computed.empty()) {
    section("Compute check", compute_lines(computed));
  }
  if (const Json& probe = at(result, "probe"); !probe.empty()) {
    section(
        "Memory probe",
        allocation_lines(
            probe, is_true(result, "memory/probe_is_lower_bound")));
  }
  if (const Json& risk = at(result, "risk_estimate"); !risk.empty()) {
    section("Risk of running out of memory", {"  " + risk_line(risk)});
  }
  section("Findings", finding_lines(at(result, "findings")));
  // Through JSON, since that mends bytes that are not UTF-8.
  return Json::parse(to_text(text)).get<std::string>();
}

}  // namespace uncuda::probe
