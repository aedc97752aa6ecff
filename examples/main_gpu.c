/* Calls a generated CUDA library from plain C. */
#include <stdio.h>

#include "saxpy.h"

enum { N = 1000 };

int main(void) {
    float a = 2, *x, *y;
    cudaError_t status = cudaMallocManaged((void **)&x, 2 * N * sizeof(float), cudaMemAttachGlobal);
    if (!status) {
        y = x + N;
        for (int i = 0; i < N; i++) x[i] = y[i] = i;
        status = saxpy(N, &a, x, y, 0);
    }
    if (status || (status = cudaDeviceSynchronize())) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
        return 1;
    }
    printf("saxpy: %g\n", y[N - 1]);
    return 0;
}
