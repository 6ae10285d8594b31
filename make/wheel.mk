# A manylinux wheel, built without Docker: conda-forge has the compiler and the old system libraries.
# 3.12 gives the wheel for 3.12 and later. 3.10 and 3.11 each need their own.
WHEEL_PYTHON ?= 3.12
NEWEST_PYTHON ?= 3.15
NEWEST_TORCH ?= torch==2.16.0

MANYLINUX := $(CURDIR)/.venv/manylinux
MANYLINUX_MACHINE := $(shell uname -m)
MANYLINUX_CONDA := linux-$(MANYLINUX_MACHINE:x86_64=64)
MANYLINUX_TOOLS := $(MANYLINUX)/gcc/bin/$(MANYLINUX_MACHINE)-conda-linux-gnu-
# Before glibc 2.34, threads are in a library of their own.
MANYLINUX_LDFLAGS := -pthread -L$(MANYLINUX)/gcc/old \
	-Wl,--gc-sections,--exclude-libs=libstdc++_newer.a
WHEEL_BUILDER := $(MANYLINUX)/python$(WHEEL_PYTHON)
WHEEL_BUILD := build/manylinux-$(WHEEL_PYTHON)
NEWEST_ENV := $(CURDIR)/.venv/python$(NEWEST_PYTHON)
# uv unpacks torch's CUDA build several times faster than pip does.
NEWEST_INSTALL := $(NEWEST_ENV)/bin/uv pip install --quiet --python $(NEWEST_ENV)/bin/python \
	--cache-dir $(MANYLINUX)/uv

INSTALLED_TESTS := $(MAIN_JOB)
# Triton is not made for macOS.
ifeq ($(shell uname),Darwin)
INSTALLED_TESTS := $(filter-out %_triton.py %_triton_language.py,$(MAIN_JOB))
endif
# A report tells what memory is for by the names of torch's private functions, which may change.
NEWEST_TESTS := $(MAIN_JOB) $(addprefix tests/python/_measure/,test_report.py test_report_roles.py)

wheel-environment = $(call conda-environment,$(MANYLINUX),$(@D),$(1))

.PHONY: wheel test-newest-python test-installed

wheel: $(MANYLINUX)/gcc/.ready $(WHEEL_BUILDER)/.ready
	rm -rf $(WHEEL_BUILD)/dist
	PATH="$(WHEEL_BUILDER)/bin:$$PATH" CXX=$(MANYLINUX_TOOLS)g++ \
		LDFLAGS='$(MANYLINUX_LDFLAGS)' \
		python -m build --quiet --sdist --wheel --no-isolation --outdir $(WHEEL_BUILD)/dist \
		--config-setting=build-dir=$(WHEEL_BUILD)
	PATH="$(WHEEL_BUILDER)/bin:$$PATH" auditwheel repair --only-plat --wheel-dir dist \
		--plat manylinux_2_28_$(MANYLINUX_MACHINE) $(WHEEL_BUILD)/dist/*.whl
	cp $(WHEEL_BUILD)/dist/*.tar.gz dist

test-newest-python: wheel $(NEWEST_ENV)/.ready system-tools
	@# With no compiler on PATH.
	PATH=$(NEWEST_ENV)/bin $(NEWEST_INSTALL) --reinstall-package uncuda dist/uncuda-*-abi3-*.whl
	PATH="$(NEWEST_ENV)/bin:$$PATH" pytest tests/platforms/wheel
	$(MAKE) test-installed BIN=$(NEWEST_ENV)/bin INSTALLED_TESTS='$(NEWEST_TESTS)'

# The main job's tests, on the uncuda that is beside the first pytest on PATH.
test-installed:
	pytest -n 2 --dist worksteal -k '$(NOT_REPEATED)' $(INSTALLED_TESTS:%='%') $(PYTEST_FLAGS)

# GCC 7's are the newest libraries that manylinux_2_28 allows.
$(MANYLINUX)/runtime/.ready:
	$(call wheel-environment,--no-deps libstdcxx-ng=7.5 libgcc-ng=7.5)
	touch $@

# From GCC 13, <iostream> needs a newer shared library too.
$(MANYLINUX)/gcc/.ready: $(MANYLINUX)/runtime/.ready tools/link_to_old_runtime.sh
	$(call wheel-environment,gxx_impl_$(MANYLINUX_CONDA)=12 sysroot_$(MANYLINUX_CONDA)=2.28)
	@# conda's compiler would write its own folder into every file's search path.
	sed -i 's/%{!static:-rpath [^}]*}//' $$($(MANYLINUX_TOOLS)g++ -print-file-name=specs)
	tools/link_to_old_runtime.sh $(MANYLINUX_TOOLS) $(MANYLINUX)/runtime/lib $(@D)/old
	touch $@

$(WHEEL_BUILDER)/.ready: $(WHEEL_BUILDER)/.python pyproject.toml
	$(@D)/bin/python $(INSTALL) --root-user-action=ignore auditwheel build cmake ninja patchelf
	$(@D)/bin/python -c 'import build; print(*build.ProjectBuilder(".").build_system_requires, \
		sep="\n")' >$(@D)/requirements.txt
	$(@D)/bin/python $(INSTALL) --root-user-action=ignore -r $(@D)/requirements.txt
	touch $@

$(WHEEL_BUILDER)/.python:
	$(call wheel-environment,python=$(WHEEL_PYTHON) pip)
	touch $@

$(NEWEST_ENV)/.python:
	$(call wheel-environment,python=$(NEWEST_PYTHON) pip uv)
	touch $@

$(NEWEST_ENV)/.ready: $(NEWEST_ENV)/.python tests/requirements.txt
	$(NEWEST_INSTALL) '$(NEWEST_TORCH)' -r tests/requirements.txt abi3audit
	touch $@
