# Everything is installed into .venv. To use another torch, install it there first.
PYTHON ?= python3
TORCH ?= torch==2.13.0
# A CUDA build, which most users have. It gets an environment of its own, with uncuda from a wheel.
CUDA_TORCH ?= torch==2.14.1 torchvision==0.29.1
CUDA_ENV := .venv/cuda-torch
# Ascend's adapter and the mock CANN under it. They stay off Python's path, or torch would load them.
ASCEND := .venv/ascend

BIN := $(CURDIR)/.venv/bin
# Python compiles the few modules that are used, in less time than pip compiles them all.
INSTALL := -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/python $(INSTALL)
# The editable install and the wheel share one build of the C++.
SHARED_BUILD := --no-build-isolation --config-settings=build-dir=build/release
export PATH := $(BIN):$(PATH)

# GCC would spend a sixth of its time looking for garbage.
export CXXFLAGS += --param=ggc-min-heapsize=1000000

ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_DEPEND := 1
endif

CPP_FILES := $(shell find src include tests examples benchmarks -name '*.cpp' -o -name '*.h')
BUILD_FILES := $(filter src/% include/%,$(CPP_FILES)) $(shell find src -name CMakeLists.txt) \
	CMakeLists.txt pyproject.toml python/uncuda.pth $(wildcard python/_uncuda_*.py)

# The tests of the main job: running a program, on the virtual GPU or the CPU.
MAIN_JOB := $(addprefix tests/python/,_activation/test_programs.py _cli/test_run.py _sim _tables \
	_torch _libraries/test_distributed.py::test_collectives_behave_as_nccls[sim])
# The CUDA build of torch brings another release of Triton.
MAIN_JOB += $(addprefix tests/python/_libraries/,test_random_triton.py test_triton_language.py)
# Of those, these are long, and add little on a second build of torch.
NOT_REPEATED := not (stand_in or test_on_cpu or stays_flat or inductor_trains or \
	every_layout or test_convolutions or huge_result or torchrun_workers or absent_backend or \
	kernel_findings or checked_runs)
# `make test` runs this long one only from the wheel.
PACKAGE_TEST := \
	tests/python/_cuda_source/test_extensions.py::test_a_package_is_installed_with_its_operators

TORCH_FOLDER = $$(python -c 'from importlib.util import find_spec; \
	print(*find_spec("torch").submodule_search_locations)')
JSON_HEADERS = $$(python -c 'import nlohmann_json as it; print(*it.__path__)')/include
VENDOR_HEADERS := $(addprefix $(CURDIR)/.venv/vendor/,nvidia/cu13/include hip/usr/include)

SUDO := $(shell test "$$(id -u)" = 0 || echo sudo)
install-debian = dpkg -s $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update -qq && \
	$(SUDO) apt-get install -qq -y --no-install-recommends $(1) >/dev/null; }

.PHONY: demo test lint lint-python lint-cpp test-cpp test-python test-wheel format \
	install-all first-runs system-tools check-cpp cross-compile

demo: .venv/.installed
	mkdir -p build
	$(BIN)/uncuda run --report build/demo.html examples/train.py

# pip, mypy and the C++ tests each keep one core busy, so they run side by side.
test: .venv/.builders system-tools
	$(MAKE) --jobs=4 --output-sync test-cpp install-all
	$(MAKE) --jobs=3 --output-sync test-python test-wheel check-cpp \
		PYTEST_FLAGS=--deselect=$(strip $(PACKAGE_TEST))

# At a lower priority, since the C++ tests' threads spin while they wait for each other.
install-all:
	nice $(MAKE) .venv/.tools $(CUDA_ENV)/.tools .venv/.vendors $(ASCEND)/.mock
	nice $(MAKE) lint-python first-runs

first-runs: $(CUDA_ENV)/.installed
	$(CUDA_ENV)/bin/uncuda build & $(BIN)/uncuda build && wait $$!

check-cpp:
	$(MAKE) --jobs=1 lint-cpp cross-compile

lint: lint-python lint-cpp

lint-python: .venv/.tools .venv/.installed
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-cache

# clang-tidy reads the same units as the compiler, other than nanobind's.
lint-cpp: .venv/.tools .venv/.vendors $(ASCEND)/.mock system-tools
	clang-format --dry-run --Werror $(CPP_FILES)
	cmake -S . -B build/lint -G Ninja --log-level=WARNING -DUNCUDA_BUILD_TESTS=ON \
		-DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DPython_EXECUTABLE=$(BIN)/python \
		-DUNCUDA_TORCH_INCLUDE=$(TORCH_FOLDER)/include
	sed -n 's/^ *"file": "\(.*\)",*$$/\1/p' build/lint/compile_commands.json | grep -v /nanobind | \
		xargs -d '\n' -P 2 -n 1 clang-tidy --quiet -p build/lint \
		$(VENDOR_HEADERS:%=--extra-arg=-isystem%)
	clang-tidy --quiet -p $(ASCEND)/cann $(ASCEND)/cann/CMakeFiles/mock_cann.dir/Unity/*.cxx \
		--config-file=.clang-tidy

test-cpp:
	$(MAKE) --jobs=1 test-cpp-address,undefined test-cpp-thread

comma := ,
test-cpp-%: FOLDER = build/$(subst $(comma),-,$*)
test-cpp-%: .venv/.builders system-tools
	cmake -S . -B $(FOLDER) -G Ninja --log-level=WARNING -DUNCUDA_BUILD_PYTHON=OFF \
		-DUNCUDA_BUILD_TESTS=ON -DUNCUDA_SANITIZE=$*
	cmake --build $(FOLDER) --target unit_tests
	ctest --test-dir $(FOLDER) --output-on-failure

test-python: .venv/.tools .venv/.installed .venv/.vendors $(ASCEND)/.mock system-tools
	pytest -n 2 --dist worksteal $(PYTEST_FLAGS)

# In one process, since it runs beside the other tests.
test-wheel: $(CUDA_ENV)/.installed system-tools
	PATH="$(CURDIR)/$(CUDA_ENV)/bin:$$PATH" pytest \
		-k '$(NOT_REPEATED)' $(MAIN_JOB:%='%') $(PACKAGE_TEST)

format: .venv/.tools
	ruff check --fix-only --quiet .
	ruff format .
	clang-format -i $(CPP_FILES)

# Vendors' real libraries and headers, for the doctor's tests. The wheels stay off Python's path.
DEBIAN_PACKAGES := iproute2 libamdhip64-5 libmpich-dev libopenmpi-dev librocm-smi-dev libze-dev \
	libze1 mpich ocl-icd-libopencl1 opencl-c-headers openmpi-bin pocl-opencl-icd
NVIDIA_WHEELS := cublas cuda-cccl cuda-crt cuda-runtime nvml-dev

.venv/.vendors: .venv/.builders Makefile
	$(call install-debian,$(DEBIAN_PACKAGES))
	$(PIP) --upgrade --no-deps --target .venv/vendor $(NVIDIA_WHEELS:%='nvidia-%==13.*') \
		'nvidia-curand==10.4.*'
	@# Only unpacked, for HIP's header: installing it would bring more of ROCm.
	cd .venv/vendor && { apt-get download -qq libamdhip64-dev || { $(SUDO) apt-get update -qq && \
		apt-get download -qq libamdhip64-dev; }; } && dpkg -x libamdhip64-dev_*.deb hip && rm *.deb
	touch $@

BUILDERS := 'nanobind>=2.4' 'nlohmann-json>=3.11' 'scikit-build-core>=0.10'

.venv/.builders:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) 'cmake>=3.21' ninja $(BUILDERS)
	touch $@

.venv/.torch: .venv/.builders
	$(BIN)/python -c 'import torch, numpy' 2>/dev/null || $(PIP) '$(TORCH)' numpy
	touch $@

.venv/.tools: .venv/.torch requirements-dev.txt tests/requirements.txt
	$(PIP) -r requirements-dev.txt
	touch $@

$(ASCEND)/.adapter: .venv/.torch
	$(PIP) --upgrade --no-deps --target $(ASCEND)/site torch-npu==$$(python -c \
		'from importlib.metadata import version; print(version("torch").split("+")[0])')
	touch $@

$(ASCEND)/.mock: $(ASCEND)/.adapter $(wildcard tests/mock_cann/*) \
		src/probe/devices/interfaces/ascend.h
	cmake -S tests/mock_cann -B $(ASCEND)/cann -G Ninja --log-level=WARNING \
		-DTORCH=$(TORCH_FOLDER) -DTORCH_NPU=$(CURDIR)/$(ASCEND)/site/torch_npu
	cmake --build $(ASCEND)/cann
	touch $@

$(CUDA_ENV)/.tools: tests/requirements.txt | .venv/.builders
	$(PYTHON) -m venv $(CUDA_ENV)
	$(CUDA_ENV)/bin/python $(INSTALL) $(CUDA_TORCH) -r tests/requirements.txt
	touch $@

$(CUDA_ENV)/.installed: $(CUDA_ENV)/.tools .venv/.installed $(shell find python -name '*.py')
	rm -rf build/wheel
	$(BIN)/python -m pip wheel --quiet --no-deps $(SHARED_BUILD) --wheel-dir build/wheel .
	$(CUDA_ENV)/bin/python -m pip uninstall --quiet --yes uncuda
	$(CUDA_ENV)/bin/python $(INSTALL) build/wheel/*.whl
	touch $@

.venv/.installed: .venv/.torch $(BUILD_FILES)
	$(PIP) $(SHARED_BUILD) --editable .
	touch $@

system-tools:
	$(call install-debian,ccache clang-19 doctest-dev libomp-19-dev)

# Makes the environment $(2) anew, with the packages $(3), and keeps the downloads under $(1).
define conda-environment
@command -v micromamba >/dev/null || { echo 'micromamba must be on PATH' >&2; exit 1; }
rm -rf $(2)
micromamba create --quiet --yes --root-prefix $(1)/mamba --prefix $(abspath $(2)) \
	--override-channels --channel conda-forge $(3)
endef

# Other systems get our release of Python, so that our pip picks and tags wheels that suit it.
PYTHON_RELEASE = $$($(BIN)/python -c 'import sys; print(*sys.version_info[:2], sep=".")')

# Compiles the objects of a build folder, which have this ending, and links nothing.
parse-units = ninja -C $(1) --quiet $$(ninja -C $(1) -t targets all | sed -n 's/\.$(2): .*/.$(2)/p')

cross-compile: cross-arm cross-macos cross-windows

include $(wildcard make/*.mk)
