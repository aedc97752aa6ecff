// What every kernel may call, in a functional model of TT-Metalium 0.81. It is not the hardware.
// Each call takes its own line as a last, defaulted argument, so that a fault can name it.
#pragma once

#include <cstdint>

#define LW_API __attribute__((visibility("default")))
#define LW_LINE int line = __builtin_LINE()

using std::int32_t;
using std::uint32_t;

namespace tt {
enum CBIndex : uint32_t {
    c_0, c_1, c_2, c_3, c_4, c_5, c_6, c_7, c_8, c_9, c_10, c_11, c_12, c_13, c_14, c_15, c_16,
    c_17, c_18, c_19, c_20, c_21, c_22, c_23, c_24, c_25, c_26, c_27, c_28, c_29, c_30, c_31,
};
}

LW_API uint32_t lw_runtime_argument(int position, int line);

template <typename T>
T get_arg_val(int position, LW_LINE) {
    return static_cast<T>(lw_runtime_argument(position, line));
}

LW_API void cb_reserve_back(uint32_t cb, uint32_t tiles, LW_LINE);
LW_API void cb_push_back(uint32_t cb, uint32_t tiles, LW_LINE);
LW_API void cb_wait_front(uint32_t cb, uint32_t tiles, LW_LINE);
LW_API void cb_pop_front(uint32_t cb, uint32_t tiles, LW_LINE);
