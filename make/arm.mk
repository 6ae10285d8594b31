# aarch64 Linux, from x86-64: Debian's cross-compiler builds, and qemu runs Debian's Python for Arm.
ARM := $(CURDIR)/.venv/arm
# Its wheel for aarch64 is a CPU build, unlike 2.13's.
ARM_TORCH ?= 2.9.1
ARM_TOOLCHAIN := --toolchain=$(CURDIR)/cmake/toolchains/arm.cmake
# qemu's default processor has SVE and pointer authentication, which take it long to emulate.
# With glib's own allocator, qemu can hang in the fork of a program that has threads.
EMULATED := QEMU_LD_PREFIX=$(ARM)/root QEMU_CPU=neoverse-n1 G_SLICE=always-malloc \
	tests/platforms/arm/emulated.sh
ARM_PYTHON := $(EMULATED) $(ARM)/bin/python
ARM_SITE = $(wildcard $(ARM)/lib/python3.*/site-packages)
ARM_LLVM := $(ARM)/root/usr/lib/aarch64-linux-gnu/libLLVM-19.so
# Debian's pyconfig.h includes one from a folder that is named for the processor.
ARM_FLAGS := $(CXXFLAGS) -Wno-psabi -idirafter $(ARM)/root/usr/include

.PHONY: cross-arm test-arm test-arm-cpp test-arm-python arm-compiler

arm-compiler:
	$(call install-debian,g++-aarch64-linux-gnu)

$(ARM)/.python: $(wildcard tests/platforms/arm/bin/*) | arm-compiler
	$(call install-debian,qemu-user-static)
	tests/platforms/arm/make_root.sh $(ARM)/root libgomp1 libllvm19 python3-dev python3-venv
	$(EMULATED) $(ARM)/root/usr/bin/python3 -m venv $(ARM)
	@# uncuda looks for LLVM's library beside clang.
	cp -P tests/platforms/arm/bin/* $(ARM)/bin
	ln -sf $(ARM_LLVM) $(ARM)/lib/libLLVM.so
	touch $@

# Our own pip is much the quicker. It also compiles the Python, which is the same for any processor.
ARM_INSTALL = $(BIN)/python -m pip install --quiet --upgrade --only-binary=:all: \
	$(addprefix --platform=manylinux,_2_28_aarch64 _2_27_aarch64 2014_aarch64) \
	--python-version $(patsubst $(ARM)/lib/python%/site-packages,%,$(ARM_SITE))

# accelerate and the others bring torch's own requirements.
$(ARM)/.torch: $(ARM)/.python tests/requirements.txt | .venv/.builders
	$(ARM_INSTALL) --target $(ARM_SITE) torch==$(ARM_TORCH) -r tests/requirements.txt $(BUILDERS)
	$(ARM_INSTALL) --no-deps --target $(ARM)/ascend/site torch-npu==$(ARM_TORCH)
	touch $@

$(ARM)/ascend/.mock: $(ARM)/.torch $(wildcard tests/mock_cann/*)
	cmake -S tests/mock_cann -B $(ARM)/ascend/cann -G Ninja --log-level=WARNING $(ARM_TOOLCHAIN) \
		-DTORCH=$(ARM_SITE)/torch -DTORCH_NPU=$(ARM)/ascend/site/torch_npu
	cmake --build $(ARM)/ascend/cann
	touch $@

$(ARM)/.installed: $(ARM)/.torch $(BUILD_FILES)
	CXXFLAGS='$(ARM_FLAGS)' $(ARM_PYTHON) $(INSTALL) --no-build-isolation --editable . \
		--config-settings=build-dir=build/arm --config-settings=cmake.args=$(ARM_TOOLCHAIN)
	touch $@

test-arm: test-arm-cpp test-arm-python

test-arm-cpp: $(ARM)/.python .venv/.builders system-tools
	CXXFLAGS='$(ARM_FLAGS)' cmake -S . -B build/arm-tests -G Ninja --log-level=WARNING \
		$(ARM_TOOLCHAIN) -DUNCUDA_BUILD_PYTHON=OFF -DUNCUDA_BUILD_TESTS=ON \
		-DLLVM_LIBRARY=$(ARM_LLVM)
	cmake --build build/arm-tests --target unit_tests
	$(EMULATED) build/arm-tests/tests/cpp/unit_tests

# The programs on `sim`, on `cpu` and on torch_npu, and whatever depends on the processor.
ARM_PROGRAMS := test_on_the_virtual_gpu test_on_cpu test_on_torch_npu_over_a_stand_in_for_cann
ARM_TESTS ?= $(addprefix tests/python/,$(ARM_PROGRAMS:%=_activation/test_programs.py::%) \
	_torch/test_ascend.py _torch/test_fast_half.py _cuda_source/test_self_checking.py \
	_cuda_source/test_kernels.py tasks)
# NVIDIA's compiler is this machine's, and the stand-in for Apple's device needs our usual torch.
NOT_ON_ARM := not (real_nvcc or take_gloo[mps])

test-arm-python: $(ARM)/.installed $(ARM)/ascend/.mock system-tools
	PATH="$(ARM)/bin:$$PATH" $(ARM_PYTHON) -m pytest -n 2 --dist worksteal \
		-k '$(NOT_ON_ARM)' $(ARM_TESTS) $(PYTEST_FLAGS)

# For CI: the files that depend on the processor, other than those that need torch.
cross-arm: arm-compiler system-tools
	grep -rlE '__(aarch64|x86_64)__|half/skinny.h' src tests/cpp --include='*.cpp' \
		--exclude='*_macos.cpp' --exclude='*_windows.cpp' --exclude-dir=half --exclude-dir=sim | \
		xargs aarch64-linux-gnu-g++ -std=c++20 -Wall -Wextra -Werror -Wno-psabi -fsyntax-only \
		-Isrc -Iinclude -idirafter /usr/include
