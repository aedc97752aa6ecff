// The CUDA runtime's functions, and those by which Python drives the emulator.
namespace lw_emulator {

struct DynamicLimit {
    const void *kernel;
    size_t bytes;
};

static cudaError_t last_error;
static std::vector<DynamicLimit> dynamic_limits;
static std::vector<bool> is_stream_live = {true, true, true};  // 0 to 2 are CUDA's own

static cudaError_t noted(cudaError_t error) { return error ? last_error = error : error; }

static cudaError_t check_stream(const void *stream) {
    const uintptr_t number = (uintptr_t)stream;
    const bool is_live = number < is_stream_live.size() && is_stream_live[number];
    return noted(is_live ? cudaSuccess : cudaErrorInvalidResourceHandle);
}

static cudaError_t check_launch(const Launch &how) {
    constexpr unsigned grid_limit[] = {0x7fffffff, 65535, 65535}, block_limit[] = {1024, 1024, 64};
    for (int axis = 0; axis < 3; axis++)
        if (how.grid[axis] - 1 >= grid_limit[axis] || how.block[axis] - 1 >= block_limit[axis])
            return cudaErrorInvalidConfiguration;
    if (how.block[0] * how.block[1] * how.block[2] > MAX_THREADS)
        return cudaErrorInvalidConfiguration;
    size_t limit = STATIC_LIMIT;
    for (const DynamicLimit &raised : dynamic_limits)
        if (raised.kernel == how.kernel) limit = raised.bytes;
    return how.dynamic_bytes > limit ? cudaErrorInvalidValue : check_stream(how.stream);
}

void launch(const Launch &how, void (*run)(const void *), const void *arguments, size_t bytes) {
    if (running) fault(cudaErrorLaunchFailure, {0, how.line}, "launches a kernel");
    if (noted(check_launch(how)) || pending_error) return;
    running = &how, thread_body = run, kernel_arguments = {(uintptr_t)arguments, bytes};
    guarded([&] { run_grid(how); });
    running = nullptr, current = nullptr;
}

struct ErrorText {
    const char *name, *meaning;
};

static ErrorText text_of(cudaError_t error) {
#define LW_TEXT(name, meaning) case name: return {#name, meaning}
    switch (error) {
        LW_TEXT(cudaSuccess, "no error");
        LW_TEXT(cudaErrorInvalidValue, "invalid argument");
        LW_TEXT(cudaErrorMemoryAllocation, "out of memory");
        LW_TEXT(cudaErrorInvalidConfiguration, "invalid configuration argument");
        LW_TEXT(cudaErrorInvalidResourceHandle, "invalid resource handle");
        LW_TEXT(cudaErrorIllegalAddress, "an illegal memory access was encountered");
        LW_TEXT(cudaErrorLaunchOutOfResources, "too many resources requested for launch");
        LW_TEXT(cudaErrorMisalignedAddress, "misaligned address");
        LW_TEXT(cudaErrorLaunchFailure, "unspecified launch failure");
    }
    return {"unrecognized error code", "unrecognized error code"};
}

// Call a launcher, and wait for it. `lw_fault` then says more of any fault.
LW_EXPORT int lw_run(int (*enter)(const void *), const void *arguments,
                     int order, bool counts, int arch, size_t shared_limit) {
    settings = {order, counts, arch, shared_limit};
    last_fault = {}, has_summed_floats_atomically = false;
    forget_counts();
    int status = cudaSuccess;
    guarded([&] { status = enter(arguments); });
    settings = {};
    const cudaError_t error = cudaDeviceSynchronize();
    last_error = cudaSuccess;
    return error ? error : status;
}

LW_EXPORT const Fault *lw_fault() { return &last_fault; }
LW_EXPORT const Count *lw_count(size_t i) { return i < sites.size() ? &sites[i]->count : nullptr; }
LW_EXPORT bool lw_has_summed_floats_atomically() { return has_summed_floats_atomically; }
LW_EXPORT size_t lw_allocated_bytes() { return allocated_bytes(); }
LW_EXPORT void *lw_allocate(size_t bytes) { return allocate_global(bytes); }
LW_EXPORT void lw_free(void *pointer) { free_global(pointer); }

}  // namespace lw_emulator

struct CUevent_st {
    timespec time;
};

inline namespace lw_emulated {
using namespace lw_emulator;

cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char *cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char *cudaGetErrorString(cudaError_t error) { return text_of(error).meaning; }

cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    *properties = {"loopwright's CUDA emulator", settings.arch / 10, settings.arch % 10};
    return cudaSuccess;
}

// A real device is unusable after a fault. This one reports it once.
cudaError_t cudaDeviceSynchronize() { return noted(std::exchange(pending_error, cudaSuccess)); }

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value) {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
    if (size_t(value) > settings.shared_limit) return noted(cudaErrorInvalidValue);
    for (DynamicLimit &raised : dynamic_limits)
        if (raised.kernel == kernel) return raised.bytes = value, cudaSuccess;
    dynamic_limits.push_back({kernel, size_t(value)});
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
    *pointer = bytes ? allocate_global(bytes) : nullptr;
    return noted(*pointer || !bytes ? cudaSuccess : cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void *pointer) {
    return noted(!pointer || free_global(pointer) ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    if (pending_error) return cudaDeviceSynchronize();
    const auto fits = [&](const void *pointer, cudaMemcpyKind device_side) {
        const bool is_device = kind == cudaMemcpyDefault ? allocation_of((uintptr_t)pointer, 1) != nullptr
                                                         : kind & device_side;
        return !is_device || allocation_of((uintptr_t)pointer, bytes);
    };
    if (!bytes) return cudaSuccess;
    if (!fits(to, cudaMemcpyHostToDevice) || !fits(from, cudaMemcpyDeviceToHost))
        return noted(cudaErrorInvalidValue);
    memmove(to, from, bytes);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *pointer, int value, size_t bytes) {
    if (bytes && !allocation_of((uintptr_t)pointer, bytes)) return noted(cudaErrorInvalidValue);
    if (bytes) memset(pointer, value, bytes);
    return cudaSuccess;
}

#define LW_ON_STREAM(call) (check_stream(stream) ? last_error : call)
cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream) {
    return LW_ON_STREAM(cudaMalloc(pointer, bytes));
}
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
    return LW_ON_STREAM(cudaFree(pointer));
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return LW_ON_STREAM(cudaMemcpy(to, from, bytes, kind));
}
cudaError_t cudaMemsetAsync(void *pointer, int value, size_t bytes, cudaStream_t stream) {
    return LW_ON_STREAM(cudaMemset(pointer, value, bytes));
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return LW_ON_STREAM(cudaDeviceSynchronize());
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
    const bool is_device = allocation_of((uintptr_t)pointer, 1);
    *attributes = {is_device ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered, is_device ? 0 : -2};
    return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    *stream = (cudaStream_t)is_stream_live.size();
    is_stream_live.push_back(true);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    if (stream <= cudaStreamPerThread || check_stream(stream))
        return noted(cudaErrorInvalidResourceHandle);
    is_stream_live[(uintptr_t)stream] = false;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) { return *event = new CUevent_st{}, cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaDeviceSynchronize(); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    clock_gettime(CLOCK_MONOTONIC, &event->time);
    return check_stream(stream);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    *milliseconds = (end->time.tv_sec - start->time.tv_sec) * 1e3 +
                    (end->time.tv_nsec - start->time.tv_nsec) * 1e-6;
    return cudaSuccess;
}

}  // namespace lw_emulated
