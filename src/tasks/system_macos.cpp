#include <libproc.h>
#include <mach/mach.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "platform/macos.h"
#include "tasks/system.h"

namespace uncuda::tasks {
namespace {

// The first that ends after `address`. A fork shares those marked so, and keeps
// them at their addresses.
std::optional<Mapping> region_from(vm_address_t address) {
  vm_size_t size = 0;
  vm_region_basic_info_data_64_t info{};
  mach_msg_type_number_t count = VM_REGION_BASIC_INFO_COUNT_64;
  mach_port_t object = MACH_PORT_NULL;
  if (vm_region_64(
          mach_task_self(), &address, &size, VM_REGION_BASIC_INFO_64,
          reinterpret_cast<vm_region_info_t>(&info), &count,
          &object) != KERN_SUCCESS) {
    return std::nullopt;
  }
  return Mapping{address, address + size,
                 address, 0,
                 0,       info.inheritance == VM_INHERIT_SHARE};
}

}  // namespace

unsigned usable_processors() {
  return std::max(std::thread::hardware_concurrency(), 1U);
}

int current_processor() {
  std::size_t number = 0;
  pthread_cpu_number_np(&number);
  return static_cast<int>(number);
}

// Before 14.4, macOS has no public way to wait on an address. So this polls.
void sleep_on(
    std::atomic<std::uint32_t>& word, std::uint32_t seen,
    std::chrono::microseconds limit) {
  constexpr std::chrono::microseconds kNap{200};
  if (word == seen) {
    std::this_thread::sleep_for(
        limit.count() != 0 ? std::min(limit, kNap) : kNap);
  }
}

void wake_one(std::atomic<std::uint32_t>& /*word*/) {}

void signal_when_ended(int parent, int signal) {
  platform::when_orphaned(parent, [=] { kill(getpid(), signal); });
}

std::vector<int> possible_children() {
  constexpr int kMost = 4096;
  std::vector<int> pids(kMost);
  proc_listchildpids(getpid(), pids.data(), kMost * sizeof(int));
  std::erase(pids, 0);
  return pids;
}

// Another process's would take a privilege.
std::vector<Mapping> mappings_of(int pid) {
  std::vector<Mapping> mappings;
  for (auto next = pid == getpid() ? region_from(0) : std::nullopt; next;
       next = region_from(next->end)) {
    mappings.push_back(*next);
  }
  return mappings;
}

OwnMappings::OwnMappings() = default;
// NOLINTNEXTLINE(modernize-use-equals-default): Linux has more to do here.
OwnMappings::~OwnMappings() {}

std::optional<Mapping> OwnMappings::at(std::uint64_t address) const {
  const auto found = region_from(address);
  return found && found->start <= address ? found : std::nullopt;
}

bool differs_in(int /*pid*/, std::span<const std::byte> /*bytes*/) {
  return false;
}

}  // namespace uncuda::tasks
