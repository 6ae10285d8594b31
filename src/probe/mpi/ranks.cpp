#include "probe/mpi/ranks.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

namespace uncuda::probe::mpi {
namespace {

// What should be the same on every rank, by a name such as "mpi.version".
using Facts = std::map<std::string, Json>;

bool should_agree(const std::string& key) {
  static const std::set<std::string> keys{
      "answer", "available",    "compute_capability",
      "cuda",   "display_name", "found",
      "hip",    "os_name",      "usable",
      "xpu"};
  return keys.contains(key) || key.ends_with("version") ||
         key.ends_with("version_text");
}

// NOLINTNEXTLINE(misc-no-recursion)
void collect(const std::string& path, const Json& object, Facts& facts) {
  if (!object.is_object()) {
    return;
  }
  for (const auto& [key, value] : object.items()) {
    // A number that is also given as text would differ twice.
    if (object.contains(key + "_text")) {
      continue;
    }
    std::string name = path;
    name += "." + key;
    if (value.is_object()) {
      collect(name, value, facts);
    } else if (should_agree(key) && !value.is_null()) {
      facts[name] = value;
    }
  }
}

void collect_devices(const Json& devices, Facts& facts) {
  // Counted by vendor, so that one missing GPU does not shift the others.
  std::map<std::string, int> counts;
  for (const Json& device : devices) {
    const std::string vendor = "devices." + text_at(device, "vendor");
    const std::string name = vendor + "." + std::to_string(counts[vendor]++);
    facts[vendor + ".count"] = counts[vendor];
    facts[name + ".name"] = at(device, "name");
    collect(name, device, facts);
    const auto total = integer_at(device, "total_mb");
    if (total && vendor == "devices.cpu") {
      // Kernels reserve slightly different amounts on equal machines.
      facts[name + ".total_gb"] = (*total + 512) / 1024;
    } else if (total) {
      facts[name + ".total_mb"] = *total;
    }
  }
}

Facts facts_of(const Json& report) {
  Facts facts;
  const Json& fingerprint = at(report, "fingerprint");
  for (const char* part : {"runtime", "torch", "cublas", "cublaslt", "mpi"}) {
    collect(part, at(fingerprint, part), facts);
  }
  // Drivers' versions are here. The other probes are summarised above.
  for (const auto& [name, probe] : at(fingerprint, "probes").items()) {
    if (!name.starts_with("mpi") && !name.starts_with("cublas")) {
      collect(name, probe, facts);
    }
  }
  const char* in_use =
      at(fingerprint, "mpi/mpi4py").is_null() ? "mpi.launcher." : "mpi.mpi4py.";
  std::erase_if(
      facts, [&](const auto& fact) { return fact.first.starts_with(in_use); });
  collect_devices(at(fingerprint, "devices"), facts);
  for (const Json& finding : at(report, "findings")) {
    facts["findings." + text_at(finding, "code")] = at(finding, "level");
  }
  return facts;
}

// Equal objects become one that lists its `ranks`.
class Groups {
 public:
  void add(const Json& object, std::size_t rank) {
    const auto [place, is_new] =
        places_.emplace(to_text(object), groups_.size());
    if (is_new) {
      groups_.push_back(object);
    }
    Json& ranks = groups_[place->second]["ranks"];
    if (ranks.empty() || ranks.back() != rank) {
      ranks.push_back(rank);
    }
  }

  const Json& all() const {
    return groups_;
  }

 private:
  std::map<std::string, std::size_t> places_;
  Json groups_ = Json::array();
};

}  // namespace

Json compare_ranks(const Json& reports) {
  std::vector<Facts> facts;
  std::set<std::string> fields;
  Groups findings;
  for (const Json& report : reports) {
    for (const Json& finding : at(report, "findings")) {
      findings.add(finding, facts.size());
    }
    for (const auto& fact : facts.emplace_back(facts_of(report))) {
      fields.insert(fact.first);
    }
  }
  Json differences = Json::array();
  for (const std::string& field : fields) {
    Groups values;
    for (std::size_t rank = 0; rank < facts.size(); ++rank) {
      values.add({{"value", facts[rank][field]}}, rank);
    }
    if (values.all().size() > 1) {
      differences.push_back({{"field", field}, {"groups", values.all()}});
    }
  }
  return {
      {"differences", differences},
      {"findings", findings.all()},
      {"ranks", reports}};
}

}  // namespace uncuda::probe::mpi
