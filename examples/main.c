/* Calls two generated libraries. */
#include <stdio.h>

#include "depthwise.h"
#include "nbody.h"

enum { H = 2, W = 2, C = 11, N = 19 };

int main(void) {
    static float image[H + 2][W + 2][C], weights[3][3][C], out[H][W][C];
    for (int c = 0; c < C; c++) {
        image[2][2][c] = c;
        weights[1][1][c] = 3;
    }
    if (depthwise(H, W, C, **image, **weights, **out)) return 1;
    printf("depthwise: %g\n", out[1][1][C - 1]);

    static float mass[N], x[N], y[N], vx[N], vy[N], dt = 1;
    mass[N - 1] = 100;
    x[N - 1] = 10;
    if (kick(N, &dt, mass, x, y, vx, vy)) return 1;
    printf("kick: %.3f\n", vx[0]);
    return 0;
}
