import pynvml
import pytest
import torch
from pynvml import nvmlInit

import uncuda
from support import run, stand_in, succeeded


def truth():
    try:
        nvmlInit()
    except pynvml.NVMLError as error:
        return type(error)
    return pynvml.nvmlSystemGetDriverVersion()


def test_it_agrees_with_torch(gpu):
    with pytest.raises(pynvml.NVMLError_Uninitialized):
        pynvml.nvmlDeviceGetCount()
    nvmlInit()
    assert pynvml.nvmlDeviceGetCount() == torch.cuda.device_count()
    handle, properties = pynvml.nvmlDeviceGetHandleByIndex(0), torch.cuda.get_device_properties(0)
    assert pynvml.nvmlDeviceGetIndex(torch.cuda._get_pynvml_handler()) == 0
    pynvml.nvmlShutdown()
    assert pynvml.nvmlDeviceGetName(handle) == properties.name
    assert pynvml.nvmlDeviceGetCudaComputeCapability(handle) == (properties.major, properties.minor)
    assert pynvml.nvmlDeviceGetUUID(handle) == f"GPU-{properties.uuid}"
    assert (
        pynvml.nvmlDeviceGetIndex(pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{properties.uuid}")) == 0
    )
    for version in (None, pynvml.nvmlMemory_v2):
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle, version)
        assert memory.free + memory.used == memory.total == properties.total_memory
    assert pynvml.nvmlSystemGetDriverVersion() in ("570.00", "580.00")
    assert pynvml.nvmlSystemGetCudaDriverVersion_v2() == 12080
    pynvml.nvmlShutdown()
    with pytest.raises(pynvml.NVMLError_Uninitialized):
        pynvml.nvmlDeviceGetName(handle)


def test_a_real_devices_sensors_are_not_invented(cpu):
    nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByIndex(0)
    for read in (pynvml.nvmlDeviceGetUtilizationRates, pynvml.nvmlDeviceGetPowerUsage):
        with pytest.raises(pynvml.NVMLError_NotSupported):
            read(handle)


def test_what_does_not_exist_is_an_error(sim):
    nvmlInit()
    with pytest.raises(pynvml.NVMLError_NotSupported):
        pynvml.nvmlDeviceGetSerial(pynvml.nvmlDeviceGetHandleByIndex(0))
    for index in (2, -1):
        with pytest.raises(pynvml.NVMLError_InvalidArgument):
            pynvml.nvmlDeviceGetHandleByIndex(index)
    with pytest.raises(pynvml.NVMLError_InvalidArgument):
        pynvml.nvmlDeviceGetName(None)
    with pytest.raises(pynvml.NVMLError_NotFound):
        pynvml.nvmlDeviceGetHandleByUUID("GPU-other")


def test_libraries_that_know_the_device_get_the_truth():
    real = truth()
    with uncuda.activate("sim", quiet=True):
        assert truth() != real
        for module in ("vllm.platforms", "torch.cuda"):
            assert eval(truth.__code__, {**globals(), "__name__": module}) == real
    assert truth() == real


PROGRAM = """
    from pynvml import *
    import os, torch
    nvmlInit()
    x = torch.empty(20 << 20, dtype=torch.uint8, device="cuda")
    for number in range(nvmlDeviceGetCount()):
        handle = nvmlDeviceGetHandleByIndex(number)
        try:
            users = nvmlDeviceGetComputeRunningProcesses(handle)
            users = [(user.pid == os.getpid(), user.usedGpuMemory >> 20) for user in users]
            print(nvmlDeviceGetName(handle), nvmlDeviceGetMemoryInfo(handle).used >> 20, users)
        except NVMLError as error:
            print(error)
"""


def test_devices_keep_the_machines_numbers():
    lines = succeeded(run(PROGRAM, "--gpus", "2", CUDA_VISIBLE_DEVICES=1)).splitlines()
    assert lines == ["uncuda virtual GPU 0 []", "uncuda virtual GPU 20 [(True, 20)]"]


def test_it_answers_for_a_vendors_device():
    result = run(PROGRAM, **stand_in("npu"), STAND_IN_DEVICES=2, CUDA_VISIBLE_DEVICES=1)
    assert succeeded(result).splitlines() == ["Not Supported", "Ascend910B3 22 [(True, 22)]"]
