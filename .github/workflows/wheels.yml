# This workflow has not yet run. It has been checked only with actionlint and with
# `cibuildwheel --print-build-identifiers`.
#
# It builds and tests the wheels, and keeps them as artifacts. It publishes nothing.
# cibuildwheel's settings are in pyproject.toml.
name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04 }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm }
          - { platform: macos-arm64, runner: macos-15 }
          - { platform: windows-x86_64, runner: windows-2022 }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Build and test
        run: |
          python -m pip install 'cibuildwheel==4.*'
          python -m cibuildwheel --output-dir dist

      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.platform }}
          path: dist/*.whl
          if-no-files-found: error

      - name: Unpack the doctor
        if: runner.os == 'Windows'
        run: python -m zipfile --extract dist/*-abi3-*.whl unpacked

      - uses: actions/upload-artifact@v4
        if: runner.os == 'Windows'
        with:
          name: uncuda-doctor
          path: unpacked/uncuda/lib/uncuda-doctor.exe
          if-no-files-found: error
