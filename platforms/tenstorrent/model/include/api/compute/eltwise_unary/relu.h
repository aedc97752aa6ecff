#pragma once

#include "api/compute/common.h"

LW_API void relu_tile_init(LW_LINE);
LW_API void relu_tile(uint32_t dst, LW_LINE);
