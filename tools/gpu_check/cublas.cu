// cuBLAS on the apps' problems. It is column-major, so it is asked for the transpose, B'A'.
#include <cublas_v2.h>

#include "lw_bridge.h"

// It runs on the default stream, as everything here does.
static cudaError_t gemm(int64_t M, int64_t N, int64_t K, const void *A, const void *B, float *C,
                        cudaDataType type, float beta) {
    static cublasHandle_t handle;
    if (!handle && cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) return cudaErrorLaunchFailure;
    const float alpha = 1;
    const cublasStatus_t status = cublasGemmEx(
        handle, CUBLAS_OP_N, CUBLAS_OP_N, (int)N, (int)M, (int)K, &alpha, B, type, (int)N, A, type,
        (int)K, &beta, C, CUDA_R_32F, (int)N, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    return status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorLaunchFailure;
}

static cudaError_t hgemm(int64_t M, int64_t N, int64_t K, const void *A, const void *B, float *C,
                         cudaStream_t) {
    return gemm(M, N, K, A, B, C, CUDA_R_16F, 0);
}
LW_ENTRY(enter_hgemm, hgemm)

static cudaError_t sgemm(int64_t M, int64_t N, int64_t K, const void *A, const void *B, float *C,
                         cudaStream_t) {
    return gemm(M, N, K, A, B, C, CUDA_R_32F, 1);
}
LW_ENTRY(enter_sgemm, sgemm)
