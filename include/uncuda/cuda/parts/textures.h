// Texture and surface objects.
#pragma once

#include "../surface_types.h"
#include "../texture_types.h"
#include "errors.h"

UNCUDA_CALL(
    cudaCreateTextureObject, cudaTextureObject_t* texture,
    const struct cudaResourceDesc* resource, const struct cudaTextureDesc* how,
    const struct cudaResourceViewDesc* view);
UNCUDA_CALL(cudaDestroyTextureObject, cudaTextureObject_t texture);
UNCUDA_CALL(
    cudaGetTextureObjectResourceDesc, struct cudaResourceDesc* resource,
    cudaTextureObject_t texture);
UNCUDA_CALL(
    cudaGetTextureObjectTextureDesc, struct cudaTextureDesc* how,
    cudaTextureObject_t texture);
UNCUDA_CALL(
    cudaGetTextureObjectResourceViewDesc, struct cudaResourceViewDesc* view,
    cudaTextureObject_t texture);
UNCUDA_CALL(
    cudaCreateSurfaceObject, cudaSurfaceObject_t* surface,
    const struct cudaResourceDesc* resource);
UNCUDA_CALL(cudaDestroySurfaceObject, cudaSurfaceObject_t surface);
UNCUDA_CALL(
    cudaGetSurfaceObjectResourceDesc, struct cudaResourceDesc* resource,
    cudaSurfaceObject_t surface);
UNCUDA_CALL(
    cudaDeviceGetTexture1DLinearMaxWidth, size_t* width,
    const struct cudaChannelFormatDesc* format, int device);
