#!/usr/bin/env bash
# On a machine with a GPU: builds the library, tests the CUDA code, runs it under compute-sanitizer and times it.
# Needs nvcc, CMake, and a Python with nnconv[cuda,test] and PyTorch. Arguments go to benchmarks/compare.py.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cd "$root"

cmake -S custom_ops -B "$build" -DCMAKE_CUDA_FLAGS=-lineinfo >/dev/null
cmake --build "$build" --parallel "$(nproc)" >/dev/null
cmake --install "$build" --prefix "$build/site" >/dev/null
export PYTHONPATH=$build/site:$root${PYTHONPATH:+:$PYTHONPATH}
export NNCONV_REQUIRE_GPU=1 # A test that cannot use the GPU fails, where it would otherwise skip.

python -m pytest --quiet -k "cuda and not emulated"
for tool in memcheck racecheck synccheck; do
  compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no \
    python -m pytest --quiet tests/native/test_{agreement,chain_tiles,conv_block_gpu,formulas,label_loss,pool_gradient}.py \
    -k "cuda and not emulated and not random"
done
python benchmarks/kernels.py --device cuda
python benchmarks/compare.py --device cuda "$@"
