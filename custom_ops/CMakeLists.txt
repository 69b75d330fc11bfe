# The onnxruntime custom-op library. Without a C++ compiler this installs nothing, and models run their portable bodies.
cmake_minimum_required(VERSION 3.20)
project(nnconv_ops LANGUAGES NONE)

option(NNCONV_CUDA "Build the CUDA kernels when nvcc is found" ON)
option(NNCONV_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

include(CheckLanguage)
# check_language gives up on a broken compiler; enable_language alone would fail the whole install.
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(WARNING "No working C++ compiler: nnconv is installed without its native ops")
  return()
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
enable_language(CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(.)
if(NOT MSVC)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-fno-math-errno;-ffp-contract=fast>")
endif()
if(NNCONV_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-O1;-g1;-fsanitize=address,undefined;-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(nnconv_ops MODULE
  ort/library.cc ort/node.cc
  ops/chain.cc ops/chain_stages.cc ops/local.cc ops/nailbed.cc ops/norm.cc ops/quantize.cc
  ops/conv_block.cc ops/conv_gradient.cc ops/convolution.cc ops/formula.cc ops/label_loss.cc ops/pool_gradient.cc
  ops/signs.cc cudnn/gradient.cc devices/emulated_cuda.cc devices/executor.cc devices/select.cc)
set_target_properties(nnconv_ops PROPERTIES PREFIX lib)
target_link_libraries(nnconv_ops PRIVATE ${CMAKE_DL_LIBS})

# The CPU kernels are compiled once for each vector width, and devices/select.cc picks one at run time.
function(add_cpu_target name lanes)
  add_library(cpu_${name} OBJECT devices/cpu.cc chain/run.cc
    cpu/conv_block.cc cpu/conv_block_gradient.cc cpu/local_gradients.cc cpu/pool_gradient.cc)
  target_compile_definitions(cpu_${name} PRIVATE NNCONV_TARGET=${name} NNCONV_LANES=${lanes})
  target_compile_options(cpu_${name} PRIVATE ${ARGN})
  target_link_libraries(nnconv_ops PRIVATE cpu_${name})
endfunction()

if(MSVC)  # It has no vector extensions.
  add_cpu_target(baseline 1)
else()
  add_cpu_target(baseline 4)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(__x86_64__ "" NNCONV_X86)
  if(NNCONV_X86)
    add_cpu_target(avx2 8 -mavx2 -mfma)
    add_cpu_target(avx512 16 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
    target_compile_definitions(nnconv_ops PRIVATE NNCONV_WITH_X86)
  endif()
endif()

if(NNCONV_CUDA)
  check_language(CUDA)
endif()
if(NNCONV_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # The driver compiles these for any later GPU on first use, and caches the result. 8.0 has asynchronous copies.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-virtual)
  endif()
  enable_language(CUDA)
  target_sources(nnconv_ops PRIVATE devices/cuda.cu)
  target_compile_definitions(nnconv_ops PRIVATE NNCONV_WITH_CUDA)
  # The static runtime opens the driver only when it is first called, so the library loads on a machine without one.
  set_target_properties(nnconv_ops PROPERTIES
    CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static
    CUDA_VISIBILITY_PRESET hidden)
  find_package(Threads REQUIRED)
  target_link_libraries(nnconv_ops PRIVATE Threads::Threads)
endif()

if(APPLE)
  set_target_properties(nnconv_ops PROPERTIES SUFFIX .dylib)
endif()
install(TARGETS nnconv_ops LIBRARY DESTINATION nnconv_native)
