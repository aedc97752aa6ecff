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

// Between cores, on NoC 0. A pointer to a semaphore is an address in the model's SRAM, so only
// these calls can follow it.
#define tt_l1_ptr
using std::uint64_t;
using std::uintptr_t;

LW_API uint64_t get_noc_addr(uint32_t x, uint32_t y, uint32_t at);
LW_API uint64_t get_noc_multicast_addr(uint32_t x_start, uint32_t y_start, uint32_t x_end,
                                       uint32_t y_end, uint32_t at);
LW_API void noc_async_write_multicast(uint32_t from, uint64_t to, uint32_t size, uint32_t receivers,
                                      bool linked = false, LW_LINE);
LW_API void noc_async_writes_flushed(LW_LINE);
LW_API void noc_async_atomic_barrier(LW_LINE);

LW_API uintptr_t get_semaphore(uint32_t id, LW_LINE);
LW_API void noc_semaphore_set(volatile uint32_t *semaphore, uint32_t value, LW_LINE);
LW_API void noc_semaphore_wait(volatile uint32_t *semaphore, uint32_t value, LW_LINE);
LW_API void noc_semaphore_inc(uint64_t semaphore, uint32_t by, LW_LINE);
LW_API void noc_semaphore_set_multicast(uint32_t from, uint64_t to, uint32_t receivers,
                                        bool linked = false, LW_LINE);
