// The device's name, a timer, and the copy that bandwidth is measured against.
#include "lw_bridge.h"

LW_BRIDGE int describe_device(char *name, int *capability) {
    cudaDeviceProp properties;
    int device;
    cudaError_t error = cudaGetDevice(&device);
    if (!error) error = cudaGetDeviceProperties(&properties, device);
    if (error) return error;
    memcpy(name, properties.name, sizeof properties.name);
    *capability = 10 * properties.major + properties.minor;
    return cudaSuccess;
}

// Launches are queued back to back, so the host's share of each is hidden.
LW_BRIDGE int time_launches(int (*enter)(lw_bridge::Arguments), lw_bridge::Arguments arguments,
                            int repeats, float *milliseconds) {
    cudaEvent_t start, end;
    int error = cudaEventCreate(&start);
    if (!error) error = cudaEventCreate(&end);
    if (error) return error;
    error = cudaEventRecord(start, 0);
    for (int i = 0; i < repeats && !error; i++) error = enter(arguments);
    if (!error) error = cudaEventRecord(end, 0);
    if (!error) error = cudaEventSynchronize(end);
    if (!error) error = cudaEventElapsedTime(milliseconds, start, end);
    cudaEventDestroy(start), cudaEventDestroy(end);
    return error;
}

static cudaError_t copy(int64_t M, int64_t N, const float *X, float *Y, cudaStream_t stream) {
    return cudaMemcpyAsync(Y, X, M * N * sizeof(float), cudaMemcpyDeviceToDevice, stream);
}
LW_ENTRY(enter_copy, copy)
