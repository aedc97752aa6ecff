#pragma once

#include "api/compute/common.h"

LW_API void add_init(uint32_t a, uint32_t b, bool adds_to_dst = false, LW_LINE);
LW_API void sub_init(uint32_t a, uint32_t b, bool adds_to_dst = false, LW_LINE);
LW_API void mul_init(uint32_t a, uint32_t b, LW_LINE);
LW_API void add_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t dst, LW_LINE);
LW_API void sub_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t dst, LW_LINE);
LW_API void mul_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t dst, LW_LINE);
