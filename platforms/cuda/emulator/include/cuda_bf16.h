#pragma once

#include "lw_float16.h"

LW_FLOAT16(__nv_bfloat16, __nv_bfloat162, bfloat16, lw_emulator::Type::bf16)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
