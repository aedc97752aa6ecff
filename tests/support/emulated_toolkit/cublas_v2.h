// As much of cuBLAS as `make gpu-check` calls, for the emulator.
#pragma once
#include <cuda_fp16.h>

typedef void *cublasHandle_t;
enum cudaDataType { CUDA_R_32F, CUDA_R_16F };
enum cublasStatus_t { CUBLAS_STATUS_SUCCESS };
enum { CUBLAS_OP_N, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT };

static __device__ float element(const void *matrix, cudaDataType type, int offset) {
    return type == CUDA_R_16F ? float(((const __half *)matrix)[offset]) : ((const float *)matrix)[offset];
}

static __global__ void column_major_product(int m, int k, float alpha, const void *a, int lda,
                                            const void *b, int ldb, cudaDataType type, float beta,
                                            float *c, int ldc) {
    for (int i = 0, j = blockIdx.x; i < m; i++) {
        float sum = 0;
        for (int l = 0; l < k; l++) sum += element(a, type, i + l * lda) * element(b, type, l + j * ldb);
        c[i + j * ldc] = alpha * sum + (beta ? beta * c[i + j * ldc] : 0);
    }
}

inline cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    return *handle = handle, CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasGemmEx(cublasHandle_t, int, int, int m, int n, int k, const float *alpha,
                                   const void *a, cudaDataType type, int lda, const void *b,
                                   cudaDataType, int ldb, const float *beta, float *c, cudaDataType,
                                   int ldc, int, int) {
    column_major_product<<<n, 1>>>(m, k, *alpha, a, lda, b, ldb, type, *beta, c, ldc);
    return CUBLAS_STATUS_SUCCESS;
}
