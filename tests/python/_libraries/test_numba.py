"""numba.cuda on its own simulator, with the virtual GPU's tensors."""

import pytest

import support

PROGRAM = """
    from numba import cuda
    import numpy, torch

    @cuda.jit
    def reverse(x, out, factor):
        tile = cuda.shared.array(4, numpy.float32)
        tile[cuda.threadIdx.x] = x[cuda.grid(1)]
        cuda.syncthreads()
        out[cuda.grid(1)] = tile[3 - cuda.threadIdx.x] * factor

    x, out = torch.arange(8.0, device="cuda"), torch.zeros(8, 2, device="cuda")
    stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
    reverse[2, 4, stream](x, out[:, 0], 1)
    reverse[2, 4](cuda.as_cuda_array(x), cuda.as_cuda_array(out)[:, 1], 2)
    own = cuda.to_device(numpy.zeros(8, "f4"))
    reverse[2, 4](x, own, 4)
    print((out.sum(1) + torch.as_tensor(own)).int().tolist())
    try:
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            reverse[2, 4](x, own, 4)
    except RuntimeError as error:
        print("outside the graph" in str(error))
    """


def test_kernels_write_to_tensors():
    pytest.importorskip("numba")
    result = support.run(PROGRAM, "--backend", "sim")
    assert support.succeeded(result) == "[21, 14, 7, 0, 49, 42, 35, 28]\nTrue"
    assert result.stderr.count("very slow") == 1
