#pragma once

#include "api/compute/common.h"

LW_API void lw_start_up(SrcOrder order, uint32_t a, uint32_t b, uint32_t out, int line);

template <SrcOrder order = SrcOrder::Regular>
void compute_kernel_hw_startup(uint32_t a, uint32_t b, uint32_t out, LW_LINE) {
    lw_start_up(order, a, b, out, line);
}
