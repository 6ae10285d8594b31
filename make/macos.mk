# macOS on Apple Silicon, from Linux. Everything is compiled and linked, and nothing can be run.
MACOS := .venv/macos
# nlohmann/json uses its own deprecated operators with libc++.
MACOS_WARNINGS := -Werror -Wno-deprecated-declarations

.PHONY: check-macos

# This release has macOS 14's headers, and those of libc++ 18, which is about Xcode 16's.
$(MACOS)/.headers: tests/platforms/macos/make_sdk.py | .venv/.builders
	rm -rf $(MACOS)/sdk
	$(BIN)/python -m pip download --quiet --no-deps --dest $(MACOS) ziglang==0.13.0.post1
	$(BIN)/python $< $(MACOS)/ziglang-*.whl $(MACOS)/sdk
	rm $(MACOS)/ziglang-*.whl
	touch $@

$(MACOS)/.libraries: $(MACOS)/.headers | micromamba
	rm -rf $(MACOS)/python
	micromamba create --quiet --yes --root-prefix $(MACOS)/mamba --prefix $(CURDIR)/$(MACOS)/python \
		--platform osx-arm64 --override-channels --channel conda-forge python=$(PYTHON_RELEASE) libcxx
	cp $(MACOS)/python/lib/libc++.dylib $(MACOS)/sdk/usr/lib
	touch $@

$(MACOS)/.torch: | .venv/.builders
	$(PIP) --upgrade --no-deps --only-binary=:all: --platform macosx_14_0_arm64 \
		--target $(MACOS)/site '$(TORCH)'
	touch $@

check-macos: $(MACOS)/.libraries $(MACOS)/.torch .venv/.tools .venv/.installed .venv/.vendors \
		system-tools
	$(call install-debian,lld-19 llvm-19)
	cmake -S . -B build/macos -G Ninja --log-level=WARNING --toolchain cmake/toolchains/macos.cmake \
		-DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS='$(MACOS_WARNINGS)' \
		-DPython_EXECUTABLE=$(BIN)/python \
		-DPython_INCLUDE_DIR=$(CURDIR)/$(MACOS)/python/include/python$(PYTHON_RELEASE)
	cmake --build build/macos
	cmake --install build/macos --prefix build/macos/installed >/dev/null
	pytest -n 2 tests/platforms/macos

.PHONY: micromamba
micromamba:
	@command -v micromamba >/dev/null || { echo 'micromamba must be on PATH' >&2; exit 1; }
