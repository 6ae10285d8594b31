# Everything is installed into .venv. To use another torch, install it there first.
PYTHON ?= python3
TORCH ?= torch==2.13.0

BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/python -m pip install --quiet
export PATH := $(BIN):$(PATH)

CPP_FILES := $(shell find src tests -name '*.cpp' -o -name '*.h')
BUILD_FILES := $(CPP_FILES) $(shell find src -name CMakeLists.txt) CMakeLists.txt pyproject.toml \
	python/uncuda.pth python/_uncuda_startup.py python/_uncuda_pytest.py

.PHONY: demo test lint test-cpp test-python format docs doctest-header

demo: .venv/.installed
	mkdir -p build
	$(BIN)/uncuda run --report build/demo.html examples/train.py

test: lint test-cpp test-python

lint: .venv/.tools .venv/.installed doctest-header
	ruff check .
	ruff format --check .
	mypy
	clang-format --dry-run --Werror $(CPP_FILES)
	cmake -S . -B build/lint -G Ninja --log-level=WARNING -DUNCUDA_BUILD_TESTS=ON \
		-DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DPython_EXECUTABLE=$(BIN)/python \
		-DUNCUDA_TORCH_INCLUDE=$$(python -c 'import torch; print(torch.__path__[0])')/include
	printf '%s\n' $(filter %.cpp,$(CPP_FILES)) | xargs -P 2 -n 1 clang-tidy --quiet -p build/lint

test-cpp: test-cpp-address,undefined test-cpp-thread

comma := ,
test-cpp-%: FOLDER = build/$(subst $(comma),-,$*)
test-cpp-%: .venv/.tools doctest-header
	cmake -S . -B $(FOLDER) -G Ninja --log-level=WARNING -DUNCUDA_BUILD_PYTHON=OFF \
		-DUNCUDA_BUILD_TESTS=ON -DUNCUDA_SANITIZE=$*
	cmake --build $(FOLDER)
	ctest --test-dir $(FOLDER) --output-on-failure

test-python: .venv/.tools .venv/.installed
	pytest -n 2

format: .venv/.tools
	ruff check --fix-only --quiet .
	ruff format .
	clang-format -i $(CPP_FILES)

docs: .venv/.installed
	python tools/write_compatibility.py

.venv/.torch:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -c 'import torch, numpy' 2>/dev/null || $(PIP) '$(TORCH)' numpy
	touch $@

.venv/.tools: .venv/.torch requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	touch $@

.venv/.installed: .venv/.torch $(BUILD_FILES)
	$(PIP) scikit-build-core nanobind cmake ninja
	$(PIP) --no-build-isolation --config-settings=build-dir=build/editable --editable .
	touch $@

doctest-header:
	@echo '#include <doctest/doctest.h>' | $(CXX) -x c++ -E - >/dev/null 2>&1 || { \
		echo "installing doctest, the C++ test framework (Debian's doctest-dev)"; \
		sudo=$$(test "$$(id -u)" = 0 || echo sudo); \
		$$sudo apt-get update -qq && $$sudo apt-get install -qq -y doctest-dev; }
