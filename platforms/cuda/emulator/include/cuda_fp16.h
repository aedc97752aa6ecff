#pragma once

#include "lw_float16.h"

LW_FLOAT16(__half, __half2, half, lw_emulator::Type::f16)
typedef __half half;
typedef __half2 half2;
