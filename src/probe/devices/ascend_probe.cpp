#include <algorithm>
#include <cstdlib>

#include "probe/devices/allocation.h"
#include "probe/devices/interfaces/ascend.h"
#include "probe/installation/cann.h"

namespace uncuda::probe::devices {
namespace {

constexpr const char* kVisibleDevices = "ASCEND_RT_VISIBLE_DEVICES";
const Names kDcmiNames = {
    "libdcmi.so", "/usr/local/Ascend/driver/lib64/driver/libdcmi.so"};

Names acl_names() {
  Names folders;
  for (const std::string_view usual : installation::cann::kUsualHomes) {
    std::string folder = std::string(usual) + "/lib64/";
    if (folder.starts_with('~')) {
      folder.replace(0, 1, variable("HOME"));
    }
    folders.push_back(folder);
  }
  return candidates({"libascendcl.so"}, "ASCEND_HOME_PATH", "lib64", folders);
}

// AscendCL has no PCI address. This is DCMI's id for its device `index`.
long logical_id(int index) {
  const std::string visible = variable(kVisibleDevices);
  std::size_t start = 0;
  for (int skipped = 0; skipped < index; ++skipped) {
    start = visible.find(',', start) + 1;
    if (start == 0) {
      return index;
    }
  }
  return visible.empty() ? index : std::strtol(&visible[start], nullptr, 10);
}

void describe_memory(const Api& api, int index, const Report& device) {
  if (!api.ask(acl::kSetDevice, index)) {
    return;
  }
  for (const int kind : {acl::kHbm, acl::kDdr}) {
    if (std::size_t free = 0, total = 0;
        api.ask(acl::kMemory, kind, &free, &total) && total > 0) {
      report_memory(device, free, total);
      break;
    }
  }
  api.ask(acl::kResetDevice, index);
}

void probe_ascendcl(Arguments) {
  const auto api = Api::open(acl_names());
  if (!api) {
    return;
  }
  report_visibility({kVisibleDevices});
  if (int major = 0, minor = 0, patch = 0;
      api->ask(acl::kVersion, &major, &minor, &patch)) {
    result()["runtime_version_text"].set(dotted({major, minor, patch}));
  }
  api->require(acl::kInit, nullptr);
  const Finally finalize([&api = *api] { api.ask(acl::kFinalize); });
  unsigned count = 0;
  api->require(acl::kCount, &count);
  report_count(count);
  // DCMI tells free memory without starting each device.
  const auto manager = Api::open_quietly(kDcmiNames);
  const bool is_managed = manager && manager->ask(dcmi::kInit);
  for (int index = 0; std::cmp_less(index, count); ++index) {
    const Report device = report_device(index, "huawei", "npu");
    device["logical_id"].set(logical_id(index));
    if (!is_managed) {
      describe_memory(*api, index, device);
    }
    device["name"].set(api->text(acl::kSocName));
  }
}

void describe_chip(const Api& api, int card, int chip, const Report& device) {
  if (dcmi::Pci pci{}; api.ask(dcmi::kPci, card, chip, &pci)) {
    report_address(device, pci.domain, pci.bus, pci.device, pci.function);
  }
  if (int id = 0; api.ask(dcmi::kLogicalId, &id, card, chip)) {
    device["logical_id"].set(id);
  }
  if (dcmi::Chip about{}; api.ask(dcmi::kChip, card, chip, &about)) {
    about.type[sizeof about.type - 1] = about.name[sizeof about.name - 1] = 0;
    device["name"].set(std::string(about.type) + about.name);
  }
  // The 310P has no HBM.
  if (dcmi::Hbm hbm{};
      api.ask(dcmi::kHbm, card, chip, &hbm) && hbm.total_mb > 0) {
    device["total_mb"].set(hbm.total_mb);
    device["free_mb"].set(hbm.total_mb - std::min(hbm.used_mb, hbm.total_mb));
  } else if (dcmi::Ddr ddr{}; api.ask(dcmi::kDdr, card, chip, &ddr)) {
    device["total_mb"].set(ddr.total_mb);
    device["free_mb"].set(ddr.free_mb);
  }
}

void probe_dcmi(Arguments) {
  const auto api = Api::open(kDcmiNames);
  if (!api) {
    return;
  }
  api->require(dcmi::kInit);
  if (Text version;
      api->ask(dcmi::kDriverVersion, version.data, Text::kCapacity)) {
    result()["driver_version"].set(version.data);
  }
  constexpr int kMostCards = 64;
  std::array<int, kMostCards> cards{};
  int card_count = 0;
  api->require(dcmi::kCards, &card_count, cards.data(), kMostCards);
  int count = 0;
  for (const int card :
       std::span(cards).first(std::clamp(card_count, 0, kMostCards))) {
    int chips = 0;
    api->ask(dcmi::kChipCount, card, &chips);
    for (int chip = 0; chip < chips; ++chip) {
      describe_chip(*api, card, chip, report_device(count, "huawei", "npu"));
      report_count(++count);
    }
  }
}

const Registration kAscendCl("ascendcl", probe_ascendcl);
const Registration kDcmi("dcmi", probe_dcmi);

}  // namespace

void allocate_with_ascendcl(const AllocationPlan& plan) {
  const Api api = open_to_allocate(acl_names());
  api.require(acl::kInit, nullptr);
  const Finally finalize([&] { api.ask(acl::kFinalize); });
  api.require(acl::kSetDevice, plan.device);
  const Finally reset([&] { api.ask(acl::kResetDevice, plan.device); });
  allocate_in_steps<void*>(
      plan,
      [&](void** block, std::size_t bytes) {
        api.require(acl::kAllocate, block, bytes, acl::kHugePagesFirst);
      },
      [&](void* block) { api.ask(acl::kFree, block); });
}

}  // namespace uncuda::probe::devices
