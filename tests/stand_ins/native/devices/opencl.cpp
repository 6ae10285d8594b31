// Stands in for OpenCL's loader, with the Intel GPUs on one platform.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

#include "agreement.h"
#include "machine.h"
#include "probe/devices/interfaces/opencl.h"

SAME_FUNCTION(cl::kPlatforms, clGetPlatformIDs);
SAME_FUNCTION(cl::kDevices, clGetDeviceIDs);
SAME_FUNCTION(cl::kInfo, clGetDeviceInfo);

static_assert(cl::kAllDevices == CL_DEVICE_TYPE_ALL);
static_assert(cl::kCpu == CL_DEVICE_TYPE_CPU);
static_assert(cl::kGpu == CL_DEVICE_TYPE_GPU);
static_assert(cl::kType == CL_DEVICE_TYPE);
static_assert(cl::kVendorId == CL_DEVICE_VENDOR_ID);
static_assert(cl::kTotalMemory == CL_DEVICE_GLOBAL_MEM_SIZE);
static_assert(cl::kName == CL_DEVICE_NAME);
static_assert(cl::kDriverVersion == CL_DRIVER_VERSION);
static_assert(cl::kPci == CL_DEVICE_PCI_BUS_INFO_KHR);
static_assert(sizeof(cl::Pci) == sizeof(cl_device_pci_bus_info_khr));

SAME_FIELD(cl::Pci, domain, cl_device_pci_bus_info_khr, pci_domain);
SAME_FIELD(cl::Pci, bus, cl_device_pci_bus_info_khr, pci_bus);
SAME_FIELD(cl::Pci, device, cl_device_pci_bus_info_khr, pci_device);
SAME_FIELD(cl::Pci, function, cl_device_pci_bus_info_khr, pci_function);

static Machine machine("STAND_IN_INTEL");

struct _cl_device_id : Device {};

cl_int clGetPlatformIDs(cl_uint, cl_platform_id*, cl_uint* count) {
  ANSWER(cl_int, if (count) { *count = 1; });
}
cl_int clGetDeviceIDs(
    cl_platform_id, cl_device_type, cl_uint room, cl_device_id* devices,
    cl_uint* count) {
  ANSWER(
      cl_int, if (count) { *count = machine.count; } for (cl_uint at = 0;
                                                          at < room; ++at) {
        devices[at] = static_cast<cl_device_id>(&machine.devices[at]);
      });
}

// Like many drivers, it has no PCI address to give.
cl_int clGetDeviceInfo(
    cl_device_id device, cl_device_info key, size_t size, void* value,
    size_t*) {
  switch (key) {
    case CL_DEVICE_TYPE:
      *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
      return CL_SUCCESS;
    case CL_DEVICE_VENDOR_ID:
      *static_cast<cl_uint*>(value) = 0x8086;
      return CL_SUCCESS;
    case CL_DEVICE_NAME:
      std::snprintf(static_cast<char*>(value), size, "%s", device->name);
      return CL_SUCCESS;
    default:
      return CL_INVALID_VALUE;
  }
}
