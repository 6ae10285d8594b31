#!/bin/sh
# Builds the benchmarks of kernels into build/benchmarks, with the uncuda on PATH, and runs them.
#   run.sh                                          all
#   run.sh kernels                                  against OpenMP and PoCL
#   run.sh warps [reduce | softmax | layer_norm]    against loops over lanes
set -eu
sources=$(dirname "$0")
built=build/benchmarks

run() {
  name=$1
  shift
  case $name in
    kernels) opencl=-l:libOpenCL.so.1 ;;
    warps) opencl= ;;
    *) echo "usage: $0 [kernels | warps [KERNEL]]" >&2 && exit 2 ;;
  esac
  uncuda nvcc -O3 "$sources/$name.cu" $built/peers.o -lgomp $opencl -o "$built/$name"
  "$built/$name" "$@"
}

mkdir -p $built
g++ -std=c++17 -O3 -march=native -fopenmp -fno-trapping-math -fno-math-errno -fPIC \
  -c "$sources/peers.cpp" -o $built/peers.o
if [ $# = 0 ]; then
  run kernels
  run warps
else
  run "$@"
fi
