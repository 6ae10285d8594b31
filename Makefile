# Everything is installed into .venv. To use another torch, install it there first.
PYTHON ?= python3
TORCH ?= torch==2.13.0

BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/python -m pip install --quiet
export PATH := $(BIN):$(PATH)

CPP_FILES := $(shell find src include tests examples benchmarks -name '*.cpp' -o -name '*.h')
BUILD_FILES := $(CPP_FILES) $(shell find src -name CMakeLists.txt) CMakeLists.txt pyproject.toml \
	python/uncuda.pth $(wildcard python/_uncuda_*.py)

# These need Taskflow, and an extension's flags.
NOT_TIDIED := benchmarks/tasks/peers.cpp tests/python/_cuda_source/extension_sources/% include/uncuda/torch/%
VENDOR_HEADERS := $(addprefix $(CURDIR)/.venv/vendor/,nvidia/cu13/include hip/usr/include)

SUDO := $(shell test "$$(id -u)" = 0 || echo sudo)
install-debian = dpkg -s $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update -qq && \
	$(SUDO) apt-get install -qq -y --no-install-recommends $(1) >/dev/null; }

.PHONY: demo test lint test-cpp test-python format docs doctest-header

demo: .venv/.installed
	mkdir -p build
	$(BIN)/uncuda run --report build/demo.html examples/train.py

# pip keeps one core busy, so the C++ tests run meanwhile.
test: .venv/.builders doctest-header
	$(MAKE) --jobs=2 --output-sync test-cpp .venv/.tools .venv/.vendors
	$(MAKE) lint test-python

lint: .venv/.tools .venv/.installed .venv/.vendors doctest-header
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-cache
	clang-format --dry-run --Werror $(CPP_FILES)
	cmake -S . -B build/lint -G Ninja --log-level=WARNING -DUNCUDA_BUILD_TESTS=ON \
		-DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DPython_EXECUTABLE=$(BIN)/python \
		-DUNCUDA_TORCH_INCLUDE=$$(python -c 'import torch; print(torch.__path__[0])')/include
	printf '%s\n' $(filter-out $(NOT_TIDIED),$(filter %.cpp,$(CPP_FILES))) | \
		xargs -P 2 -n 1 clang-tidy --quiet -p build/lint $(VENDOR_HEADERS:%=--extra-arg=-isystem%)

test-cpp:
	$(MAKE) --jobs=1 test-cpp-address,undefined test-cpp-thread

comma := ,
test-cpp-%: FOLDER = build/$(subst $(comma),-,$*)
test-cpp-%: .venv/.builders doctest-header
	cmake -S . -B $(FOLDER) -G Ninja --log-level=WARNING -DUNCUDA_BUILD_PYTHON=OFF \
		-DUNCUDA_BUILD_TESTS=ON -DUNCUDA_SANITIZE=$*
	cmake --build $(FOLDER) --target unit_tests
	ctest --test-dir $(FOLDER) --output-on-failure

test-python: .venv/.tools .venv/.installed .venv/.vendors
	python -m compileall -q python  # Or hundreds of processes may each compile it.
	pytest -n 2 --dist worksteal

format: .venv/.tools
	ruff check --fix-only --quiet .
	ruff format .
	clang-format -i $(CPP_FILES)

docs: .venv/.installed
	python tools/write_compatibility.py

# Vendors' real libraries and headers, for the doctor's tests. The wheels stay off Python's path.
DEBIAN_PACKAGES := iproute2 libamdhip64-5 libmpich-dev libopenmpi-dev librocm-smi-dev libze-dev \
	libze1 mpich ocl-icd-libopencl1 opencl-c-headers openmpi-bin pocl-opencl-icd
NVIDIA_WHEELS := cublas cuda-cccl cuda-crt cuda-runtime nvml-dev

.venv/.vendors: .venv/.torch Makefile
	$(call install-debian,$(DEBIAN_PACKAGES))
	$(PIP) --upgrade --no-deps --target .venv/vendor $(NVIDIA_WHEELS:%='nvidia-%==13.*')
	@# Only unpacked, for HIP's header: installing it would bring more of ROCm.
	cd .venv/vendor && { apt-get download -qq libamdhip64-dev || { $(SUDO) apt-get update -qq && \
		apt-get download -qq libamdhip64-dev; }; } && dpkg -x libamdhip64-dev_*.deb hip && rm *.deb
	touch $@

.venv/.builders:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) 'cmake>=3.21' 'nanobind>=2.4' ninja 'nlohmann-json>=3.11' 'scikit-build-core>=0.10'
	touch $@

.venv/.torch: .venv/.builders
	$(BIN)/python -c 'import torch, numpy' 2>/dev/null || $(PIP) '$(TORCH)' numpy
	touch $@

.venv/.tools: .venv/.torch requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	touch $@

.venv/.installed: .venv/.torch $(BUILD_FILES)
	$(PIP) --no-build-isolation --config-settings=build-dir=build/editable --editable .
	touch $@

doctest-header:
	$(call install-debian,doctest-dev)
