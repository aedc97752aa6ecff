#pragma once

#include "lw_tensix.h"

enum class SrcOrder { Regular, Reverse };

LW_API void tile_regs_acquire(LW_LINE);
LW_API void tile_regs_commit(LW_LINE);
LW_API void tile_regs_wait(LW_LINE);
LW_API void tile_regs_release(LW_LINE);

LW_API void lw_pack(uint32_t dst, uint32_t cb, bool has_slot, uint32_t slot, int line);
LW_API void lw_set_source_formats(SrcOrder order, uint32_t a, uint32_t b, int line);
LW_API void pack_reconfig_data_format(uint32_t cb, LW_LINE);

template <bool out_of_order = false>
void pack_tile(uint32_t dst, uint32_t cb, uint32_t slot = 0, LW_LINE) {
    lw_pack(dst, cb, out_of_order, slot, line);
}

template <SrcOrder order = SrcOrder::Regular>
void reconfig_data_format(uint32_t a, uint32_t b, LW_LINE) {
    lw_set_source_formats(order, a, b, line);
}
