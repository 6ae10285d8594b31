# macOS on Apple Silicon, from Linux. Everything is compiled and linked, and nothing can be run.
MACOS := .venv/macos
# nlohmann/json uses its own deprecated operators with libc++.
MACOS_CMAKE := -S . -G Ninja --log-level=WARNING --toolchain cmake/toolchains/macos.cmake \
	-DCMAKE_CXX_FLAGS='-Werror -Wno-deprecated-declarations' -DPython_EXECUTABLE=$(BIN)/python

.PHONY: check-macos cross-macos

# This release has macOS 14's headers, and those of libc++ 18, which is about Xcode 16's.
$(MACOS)/.headers: tests/platforms/macos/make_sdk.py | .venv/.builders
	rm -rf $(MACOS)/sdk
	$(BIN)/python -m pip download --quiet --no-deps --dest $(MACOS) ziglang==0.13.0.post1
	$(BIN)/python $< $(MACOS)/ziglang-*.whl $(MACOS)/sdk
	rm $(MACOS)/ziglang-*.whl
	touch $@

$(MACOS)/.libraries: $(MACOS)/.headers
	$(call conda-environment,$(MACOS),$(MACOS)/python,--platform osx-arm64 \
		python=$(PYTHON_RELEASE) libcxx)
	cp $(MACOS)/python/lib/libc++.dylib $(MACOS)/sdk/usr/lib
	touch $@

$(MACOS)/.torch: | .venv/.builders
	$(PIP) --upgrade --no-deps --only-binary=:all: --platform macosx_14_0_arm64 \
		--target $(MACOS)/site '$(TORCH)'
	touch $@

check-macos: $(MACOS)/.libraries $(MACOS)/.torch .venv/.tools .venv/.installed .venv/.vendors \
		system-tools
	$(call install-debian,lld-19 llvm-19)
	cmake -B build/macos $(MACOS_CMAKE) -DCMAKE_BUILD_TYPE=Release \
		-DPython_INCLUDE_DIR=$(CURDIR)/$(MACOS)/python/include/python$(PYTHON_RELEASE)
	cmake --build build/macos
	cmake --install build/macos --prefix build/macos/installed >/dev/null
	pytest -n 2 tests/platforms/macos

# For CI. It only parses each unit that needs neither Python nor torch.
cross-macos: $(MACOS)/.headers .venv/.tools system-tools
	cmake -B build/macos-syntax $(MACOS_CMAKE) -DUNCUDA_BUILD_PYTHON=OFF -DCMAKE_BUILD_TYPE=Syntax \
		-DCMAKE_CXX_FLAGS_SYNTAX='-fsyntax-only -Wno-unused-command-line-argument' \
		-DCMAKE_CXX_COMPILER_WORKS=ON -DCMAKE_HAVE_LIBC_PTHREAD=ON
	$(call parse-units,build/macos-syntax,o)
	clang-tidy --quiet $(filter src/%_macos.cpp,$(CPP_FILES)) -- --target=arm64-apple-macos14 \
		-isysroot $(MACOS)/sdk -std=c++20 -Isrc -Iinclude -isystem $(JSON_HEADERS)
