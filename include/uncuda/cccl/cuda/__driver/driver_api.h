// CCCL 3's classes for devices, streams, events and memory pools lead here.
#error the driver API, which this part of libcu++ uses, cannot run on the virtual GPU; call the CUDA runtime instead
