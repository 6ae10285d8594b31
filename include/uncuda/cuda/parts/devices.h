// Choosing a device, and asking about it.
#pragma once

#include "device_types.h"
#include "errors.h"
#include "launch_types.h"

UNCUDA_CALL(
    cudaGetDeviceProperties, struct cudaDeviceProp* properties, int device);
UNCUDA_CALL(
    cudaDeviceGetAttribute, int* value, enum cudaDeviceAttr attribute,
    int device);
UNCUDA_CALL(cudaDeviceGetPCIBusId, char* text, int size, int device);
UNCUDA_CALL(cudaDeviceGetByPCIBusId, int* device, const char* text);

UNCUDA_CALL(cudaGetDeviceCount, int* count);
UNCUDA_CALL(cudaGetDevice, int* device);
UNCUDA_CALL(cudaSetDevice, int device);
UNCUDA_CALL(cudaChooseDevice, int* device, const struct cudaDeviceProp* wanted);
UNCUDA_CALL(cudaSetValidDevices, int* devices, int count);
UNCUDA_CALL(cudaInitDevice, int device, unsigned device_flags, unsigned flags);
UNCUDA_CALL(cudaDeviceSynchronize, void);
UNCUDA_CALL(cudaDeviceReset, void);
UNCUDA_CALL(cudaSetDeviceFlags, unsigned flags);
UNCUDA_CALL(cudaGetDeviceFlags, unsigned* flags);
UNCUDA_CALL(cudaDeviceSetLimit, enum cudaLimit limit, size_t value);
UNCUDA_CALL(cudaDeviceGetLimit, size_t* value, enum cudaLimit limit);
UNCUDA_CALL(cudaDeviceSetCacheConfig, enum cudaFuncCache cache);
UNCUDA_CALL(cudaDeviceGetCacheConfig, enum cudaFuncCache* cache);
UNCUDA_CALL(cudaDeviceSetSharedMemConfig, enum cudaSharedMemConfig banks);
UNCUDA_CALL(cudaDeviceGetSharedMemConfig, enum cudaSharedMemConfig* banks);
UNCUDA_CALL(cudaCtxResetPersistingL2Cache, void);
UNCUDA_CALL(cudaDeviceCanAccessPeer, int* can, int device, int peer);
UNCUDA_CALL(
    cudaDeviceGetP2PAttribute, int* value, enum cudaDeviceP2PAttr attribute,
    int device, int peer);
UNCUDA_CALL(cudaDeviceEnablePeerAccess, int peer, unsigned flags);
UNCUDA_CALL(cudaDeviceDisablePeerAccess, int peer);
UNCUDA_CALL(cudaRuntimeGetVersion, int* version);
UNCUDA_CALL(cudaDriverGetVersion, int* version);

// Older names.
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadGetLimit cudaDeviceGetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadGetCacheConfig cudaDeviceGetCacheConfig
#define cudaGetDeviceProperties_v2 cudaGetDeviceProperties
