// Stands in for Level Zero's loader with one driver.
#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>

#include "agreement.h"
#include "machine.h"
#include "probe/devices/interfaces/level_zero.h"

SAME_FUNCTION(ze::kInit, zeInit);
SAME_FUNCTION(ze::kDrivers, zeDriverGet);
SAME_FUNCTION(ze::kDriverProperties, zeDriverGetProperties);
SAME_FUNCTION(ze::kDevices, zeDeviceGet);
SAME_FUNCTION(ze::kDeviceProperties, zeDeviceGetProperties);
SAME_FUNCTION(ze::kMemoryProperties, zeDeviceGetMemoryProperties);
SAME_FUNCTION(ze::kPciProperties, zeDevicePciGetPropertiesExt);
SAME_FUNCTION(ze::kMemoryModules, zesDeviceEnumMemoryModules);
SAME_FUNCTION(ze::kMemoryState, zesMemoryGetState);

static_assert(ze::kGpuOnly == ZE_INIT_FLAG_GPU_ONLY);
static_assert(ze::kNoPermission == ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS);
static_assert(
    ze::DriverProperties{}.type == ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
static_assert(
    ze::DeviceProperties{}.type == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
static_assert(
    ze::MemoryProperties{}.type == ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
static_assert(ze::PciProperties{}.type == ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
static_assert(ze::MemoryState{}.type == ZES_STRUCTURE_TYPE_MEM_STATE);

SAME_FIELD(
    ze::DriverProperties, version, ze_driver_properties_t, driverVersion);
SAME_FIELD(ze::DeviceProperties, vendor_id, ze_device_properties_t, vendorId);
SAME_FIELD(ze::DeviceProperties, name, ze_device_properties_t, name);
SAME_FIELD(
    ze::MemoryProperties, total, ze_device_memory_properties_t, totalSize);
SAME_FIELD(ze::MemoryState, free, zes_mem_state_t, free);
SAME_FIELD(ze::MemoryState, size, zes_mem_state_t, size);
static_assert(
    offsetof(ze::PciProperties, domain) ==
    offsetof(ze_pci_ext_properties_t, address.domain));
static_assert(
    offsetof(ze::PciProperties, bus) ==
    offsetof(ze_pci_ext_properties_t, address.bus));
static_assert(
    offsetof(ze::PciProperties, device) ==
    offsetof(ze_pci_ext_properties_t, address.device));
static_assert(
    offsetof(ze::PciProperties, function) ==
    offsetof(ze_pci_ext_properties_t, address.function));

static Machine machine("STAND_IN_INTEL");

struct _ze_device_handle_t : Device {};
struct _zes_mem_handle_t : Device {};

ze_result_t zeInit(ze_init_flags_t) {
  ANSWER(ze_result_t);
}
ze_result_t zeDriverGet(uint32_t* count, ze_driver_handle_t*) {
  ANSWER(ze_result_t, *count = 1);
}
ze_result_t zeDriverGetProperties(
    ze_driver_handle_t, ze_driver_properties_t* about) {
  ANSWER(ze_result_t, about->driverVersion = 17002962);
}
ze_result_t zeDeviceGet(
    ze_driver_handle_t, uint32_t* count, ze_device_handle_t* devices) {
  ANSWER(
      ze_result_t, *count = machine.count;
      for (int at = 0; devices && at < machine.count; ++at) {
        devices[at] = static_cast<ze_device_handle_t>(&machine.devices[at]);
      });
}
ze_result_t zeDeviceGetProperties(
    ze_device_handle_t device, ze_device_properties_t* about) {
  ANSWER(
      ze_result_t, about->vendorId = 0x8086;
      std::strcpy(about->name, device->name));
}
ze_result_t zeDeviceGetMemoryProperties(
    ze_device_handle_t device, uint32_t* count,
    ze_device_memory_properties_t* memories) {
  ANSWER(
      ze_result_t, *count = 2; for (int at = 0; memories && at < 2; ++at) {
        memories[at].totalSize = device->total_mb * kMib / 2;
      });
}
ze_result_t zeDevicePciGetPropertiesExt(
    ze_device_handle_t device, ze_pci_ext_properties_t* pci) {
  ANSWER(
      ze_result_t,
      pci->address = {
          device->domain, device->bus, device->slot, device->function});
}
ze_result_t zesDeviceEnumMemoryModules(
    zes_device_handle_t device, uint32_t* count, zes_mem_handle_t* modules) {
  ANSWER(
      ze_result_t, *count = std::getenv("ZES_ENABLE_SYSMAN") ? 1 : 0;
      if (modules) { *modules = reinterpret_cast<zes_mem_handle_t>(device); });
}
ze_result_t zesMemoryGetState(zes_mem_handle_t module, zes_mem_state_t* state) {
  ANSWER(
      ze_result_t, state->free = module->free_mb * kMib;
      state->size = module->total_mb * kMib);
}
