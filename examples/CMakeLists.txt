# cmake -B build -Dloopwright_DIR="$(loopwright cmake-dir)" && cmake --build build && build/demo
cmake_minimum_required(VERSION 3.21)
project(demo C)
option(WITH_CUDA "Also build the GPU's example" OFF)

find_package(loopwright CONFIG REQUIRED)

loopwright_add_library(depthwise kernels/depthwise.py)
loopwright_add_library(nbody kernels/nbody.py)
add_executable(demo main.c)
target_link_libraries(demo PRIVATE depthwise nbody)

if(WITH_CUDA)
  enable_language(CUDA)
  loopwright_add_library(saxpy kernels/saxpy_gpu.py CUDA)
  add_executable(demo_gpu main_gpu.c)
  target_link_libraries(demo_gpu PRIVATE saxpy)
endif()
