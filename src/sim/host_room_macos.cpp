#include <mach/mach.h>

#include "sim/host_room.h"

namespace uncuda::sim {

// macOS adds swap for as long as the disk has room, and asks the user then.
Room host_room(const std::string& /*root*/) {
  return {-1, -1};
}

std::int64_t resident_bytes() {
  mach_task_basic_info_data_t info{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  task_info(
      mach_task_self(), MACH_TASK_BASIC_INFO,
      reinterpret_cast<task_info_t>(&info), &count);
  return static_cast<std::int64_t>(info.resident_size);
}

}  // namespace uncuda::sim
