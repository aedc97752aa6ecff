#pragma once

#include "api/compute/common.h"

LW_API void copy_init(uint32_t cb, LW_LINE);
LW_API void copy_tile(uint32_t cb, uint32_t i, uint32_t dst, LW_LINE);
