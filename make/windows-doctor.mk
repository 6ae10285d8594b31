# The stand-ins of tests/stand_ins/native as DLLs, for tests/platforms/windows/test_doctor.py.
DLLS := build/windows/stand-ins
NATIVE := tests/stand_ins/native
COMPILE_DLL = x86_64-w64-mingw32-g++-posix -std=c++20 -shared -static -s -Isrc \
	-DNVML_LIB_EXPORT -Wno-deprecated-declarations -Wl,--export-all-symbols \
	$(addprefix -isystem ,$(VENDOR_HEADERS) $(DLLS)/include) -o $@ $(filter %.cpp %.dll,$^)
DEVICE_DLLS := $(addprefix $(DLLS)/devices/,nvidia.dll amd.dll intel.dll)
CUBLAS_DLLS := $(addprefix $(DLLS)/cublas/,nvcuda.dll cublasLt64_12.dll cublas64_12.dll)

test-windows: $(DEVICE_DLLS) $(CUBLAS_DLLS) .venv/windows/.cudart

# Of Debian's headers, only those that suit every system.
$(DLLS)/include: | .venv/.vendors mingw
	mkdir -p $@ $(DLLS)/devices $(DLLS)/cublas
	ln -s /usr/include/level_zero $@

$(DLLS)/devices/%.dll: $(NATIVE)/devices/%.cpp $(wildcard $(NATIVE)/devices/*.h) \
		$(wildcard src/probe/devices/interfaces/*.h) | $(DLLS)/include
	$(COMPILE_DLL)

$(DLLS)/cublas/nvcuda.dll: $(NATIVE)/cublas/cuda.cpp $(NATIVE)/cublas/stand_in.h | $(DLLS)/include
	$(COMPILE_DLL)

$(DLLS)/cublas/cublasLt64_12.dll: $(NATIVE)/cublas/cublaslt.cpp $(DLLS)/cublas/nvcuda.dll
	$(COMPILE_DLL)

$(DLLS)/cublas/cublas64_12.dll: $(NATIVE)/cublas/cublas.cpp $(DLLS)/cublas/nvcuda.dll
	$(COMPILE_DLL)

# NVIDIA's real runtime, in both layouts of its wheels.
.venv/windows/.cudart: | .venv/.builders
	$(PIP) --upgrade --no-deps --platform win_amd64 --only-binary=:all: \
		--target .venv/windows/cuda13 'nvidia-cuda-runtime==13.*'
	$(PIP) --upgrade --no-deps --platform win_amd64 --only-binary=:all: \
		--target .venv/windows/cuda12 'nvidia-cuda-runtime-cu12==12.*'
	touch $@
