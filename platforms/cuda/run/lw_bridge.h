// Compiled with the emitted CUDA, by nvcc and by the emulator alike, so that Python can call it.
#pragma once

#include <cuda_runtime.h>
#include <stdint.h>
#include <string.h>

#define LW_BRIDGE extern "C" __attribute__((visibility("default")))

namespace lw_bridge {

// An argument is an address, followed by the bytes of what the launcher may take in its place:
// an integer, a scalar or a window.
typedef const int64_t *const *Arguments;

template <class T> struct Parameter {
    static T from(const int64_t *words) {
        T value;
        memcpy((void *)&value, words + 1, sizeof value);
        return value;
    }
};
template <class T> struct Parameter<T *> {
    static T *from(const int64_t *words) { return (T *)(intptr_t)words[0]; }
};

template <int...> struct Indices {};
template <int n, int... i> struct Below : Below<n - 1, n - 1, i...> {};
template <int... i> struct Below<0, i...> : Indices<i...> {};

template <class... T, int... i>
cudaError_t call(cudaError_t (*launcher)(T...), Arguments arguments, Indices<i...>) {
    return launcher(Parameter<T>::from(arguments[i])...);
}

template <class... T> int enter(cudaError_t (*launcher)(T...), Arguments arguments) {
    cudaGetLastError();  // An earlier call's error has been reported, and is not this one's.
    return call(launcher, arguments, Below<sizeof...(T)>());
}

}  // namespace lw_bridge

// The last of the arguments is the stream.
#define LW_ENTRY(name, launcher) \
    LW_BRIDGE int name(lw_bridge::Arguments arguments) { return lw_bridge::enter(launcher, arguments); }

LW_BRIDGE int lw_bridge_allocate(void **pointer, size_t bytes) { return cudaMalloc(pointer, bytes); }
LW_BRIDGE int lw_bridge_free(void *pointer) { return cudaFree(pointer); }
LW_BRIDGE int lw_bridge_synchronize(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

LW_BRIDGE int lw_bridge_copy(void *to, const void *from, size_t bytes, cudaStream_t stream) {
    const cudaError_t error = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
    return error ? error : cudaStreamSynchronize(stream);
}

// `owner` is -1 for memory that no device can reach, and `current` for memory that all can.
LW_BRIDGE int lw_bridge_locate(const void *pointer, int *owner, int *current) {
    cudaPointerAttributes attributes;
    cudaError_t error = cudaGetDevice(current);
    if (!error) error = cudaPointerGetAttributes(&attributes, pointer);
    if (error) return error;
    *owner = attributes.type == cudaMemoryTypeUnregistered ? -1
             : attributes.type == cudaMemoryTypeDevice     ? attributes.device
                                                           : *current;
    return cudaSuccess;
}

LW_BRIDGE const char *lw_bridge_error_name(int error) { return cudaGetErrorName((cudaError_t)error); }
LW_BRIDGE const char *lw_bridge_error_text(int error) { return cudaGetErrorString((cudaError_t)error); }
