#!/usr/bin/env bash
# Builds the CPU kernels, and the CUDA kernels' emulation, with AddressSanitizer and UBSan, and runs their tests.
# Needs Linux, GCC, and a Python with nnconv and pytest. Arguments go to pytest.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

cmake -S "$root/custom_ops" -B "$build" -DCMAKE_CXX_COMPILER=g++ -DNNCONV_SANITIZE=ON -DNNCONV_CUDA=OFF >/dev/null
cmake --build "$build" --parallel "$(nproc)" >/dev/null

# Python is not instrumented, so the sanitizer is preloaded, with the C++ library whose exceptions it intercepts.
cd "$root"
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 NNCONV_TEST_LIBRARY="$build/libnnconv_ops.so" \
  python -m pytest --quiet --capture=sys tests/native/test_{agreement,library,joined_refusals}.py \
  tests/native/test_{chain,chain_tiles,conv_block,conv_block_gpu,cudnn,formulas,label_loss,pool_gradient}.py \
  -k "not function and not inline" "$@"
