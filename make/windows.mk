# Windows, from Linux: MinGW compiles, and wine runs the real Python and torch for Windows.
WINDOWS := $(CURDIR)/.venv/windows
WINDOWS_TOOLCHAIN := -DCMAKE_TOOLCHAIN_FILE=$(CURDIR)/cmake/toolchains/windows.cmake
# Wine lacks what Intel's OpenMP asks about processors, and what NumPy needs of the C library, so
# Microsoft's own comes with Python. Python's output must be a pipe there, and not a plain file.
WINE := WINEPREFIX=$(WINDOWS)/wine WINEDEBUG=-all KMP_AFFINITY=disabled LC_ALL=C.UTF-8 \
	WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=;ucrtbase=n,b' \
	bash -o pipefail -c '/usr/lib/wine/wine64 "$$@" </dev/null 2>&1 | cat' wine
WINDOWS_PYTHON := $(WINE) $(WINDOWS)/python/python.exe
PYTHON_DIGITS = $$(echo $(PYTHON_RELEASE) | tr -d .)

.PHONY: mingw test-windows cross-windows

mingw:
	$(call install-debian,g++-mingw-w64-x86-64-posix)

$(WINDOWS)/.python: | .venv/.builders
	$(call conda-environment,$(WINDOWS),$(WINDOWS)/python,--platform win-64 \
		python=$(PYTHON_RELEASE))
	@# micromamba lays pip out as on Linux, in a `lib` that wine would confuse with `Lib`.
	rm -rf $(WINDOWS)/python/lib $(WINDOWS)/python/bin
	touch $@

$(WINDOWS)/.wine: | $(WINDOWS)/.python
	$(call install-debian,wine64)
	$(WINE) winecfg -v win10
	$(WINDOWS_PYTHON) -m ensurepip >/dev/null
	touch $@

WINDOWS_SITE := $(WINDOWS)/python/Lib/site-packages
FOR_WINDOWS := --quiet --platform win_amd64 --only-binary=:all:
TORCH_REQUIREMENTS := filelock fsspec jinja2 networkx 'sympy>=1.13.3' typing-extensions

# Our pip unpacks the large packages, which would take minutes under wine. It would follow torch's
# requirements for Linux, and overlook pytest's and tqdm's need of colorama on Windows.
$(WINDOWS)/.torch: $(WINDOWS)/.wine tests/platforms/windows/requirements.txt
	$(PIP) $(FOR_WINDOWS) --upgrade --target $(WINDOWS_SITE) --no-deps '$(TORCH)'
	$(PIP) $(FOR_WINDOWS) --upgrade --target $(WINDOWS_SITE) $(TORCH_REQUIREMENTS) colorama \
		-r tests/platforms/windows/requirements.txt
	touch $@

WINDOWS_CMAKE = $(WINDOWS_TOOLCHAIN) -DPython_EXECUTABLE=$(BIN)/python -DNB_SUFFIX=.pyd \
	-DPython_INCLUDE_DIR=$(WINDOWS)/python/include \
	-DPython_LIBRARY=$(WINDOWS)/python/libs/python$(PYTHON_DIGITS).lib

$(WINDOWS)/.installed: $(WINDOWS)/.torch $(BUILD_FILES) $(shell find python -name '*.py') | mingw
	rm -rf build/windows/wheel
	_PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.cp$(PYTHON_DIGITS)-win_amd64.pyd \
		CMAKE_ARGS="$(WINDOWS_CMAKE)" $(BIN)/python -m pip wheel --quiet --no-deps \
		--no-build-isolation --config-settings=build-dir=build/windows/release \
		--wheel-dir build/windows/wheel .
	$(BIN)/python -m pip download $(FOR_WINDOWS) --dest $(WINDOWS)/wheels build/windows/wheel/*.whl
	$(WINDOWS_PYTHON) -m pip uninstall --quiet --quiet --yes uncuda
	$(WINDOWS_PYTHON) $(INSTALL) --no-index --no-warn-script-location \
		--find-links .venv/windows/wheels build/windows/wheel/*.whl
	touch $@

test-windows: $(WINDOWS)/.installed
	$(WINDOWS_PYTHON) -m pytest -n 2 --dist worksteal tests/platforms/windows $(PYTEST_FLAGS)

MINGW_HEADERS = $(dir $(shell x86_64-w64-mingw32-g++-posix -print-libgcc-file-name))include/c++

# For CI. It only parses each unit that needs no Python. clang and MinGW would both define __cpuidex.
cross-windows: .venv/.tools mingw
	cmake -S . -B build/windows/syntax -G Ninja --log-level=WARNING $(WINDOWS_TOOLCHAIN) \
		-DUNCUDA_BUILD_PYTHON=OFF -DPython_EXECUTABLE=$(BIN)/python \
		-DCMAKE_BUILD_TYPE=Syntax -DCMAKE_CXX_FLAGS_SYNTAX='-fsyntax-only -Werror'
	$(call parse-units,build/windows/syntax,obj)
	clang-tidy --quiet $(filter src/%_windows.cpp,$(CPP_FILES)) -- --target=x86_64-w64-mingw32 \
		-std=c++20 -Isrc -Iinclude -DNOMINMAX=1 -DWIN32_LEAN_AND_MEAN -D__INTRINSIC_DEFINED___cpuidex \
		-isystem $(MINGW_HEADERS) -isystem $(MINGW_HEADERS)/x86_64-w64-mingw32 \
		-isystem $(JSON_HEADERS)
