#pragma once

#include "lw_tensix.h"

// In the model, each accessor takes one compile-time argument: which tensor it describes.
template <uint32_t offset>
struct TensorAccessorArgs {
    static constexpr uint32_t next_compile_time_args_offset() { return offset + 1; }
};

struct TensorAccessor {
    template <uint32_t offset>
    TensorAccessor(TensorAccessorArgs<offset>, uint32_t base) : position(offset), base(base) {}
    uint32_t position, base;
};

LW_API uint32_t get_write_ptr(uint32_t cb, LW_LINE);
LW_API uint32_t get_read_ptr(uint32_t cb, LW_LINE);
LW_API void noc_async_read_page(uint32_t page, const TensorAccessor &tensor, uint32_t at, LW_LINE);
LW_API void noc_async_write_page(uint32_t page, const TensorAccessor &tensor, uint32_t at, LW_LINE);
LW_API void noc_async_read_barrier(LW_LINE);
LW_API void noc_async_write_barrier(LW_LINE);
