#pragma once

#include "api/compute/common.h"

LW_API void matmul_init(uint32_t a, uint32_t b, LW_LINE);
LW_API void matmul_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t dst, LW_LINE);
