// The unpacker, the matrix unit, Dst and the packer. Arithmetic is in f32, rounded to Dst's type.
#include <cmath>

#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/relu.h"
#include "api/compute/matmul.h"
#include "api/compute/tile_move_copy.h"
#include "core.h"

namespace {

using Tile = float[TILE][TILE];
enum Phase { RELEASED, ACQUIRED, COMMITTED, AWAITED };
constexpr uint32_t NO_QUEUE = QUEUES;

thread_local struct Engine {
    bool is_started, is_reversed, adds_to_dst;
    int64_t source_formats[2], pack_format;  // as page sizes; of SrcA and SrcB
    const char *operation;
    uint32_t a, b;
    Phase phase;
    Tile dst[8];
} engine;

int in_faces(int row, int column) {
    return (row / 16 * 2 + column / 16) * 256 + row % 16 * 16 + column % 16;
}

uint16_t to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

float from_bf16(uint16_t half) {
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void require_started(int line) {
    self->line = line;
    if (!engine.is_started) fail("computes before `compute_kernel_hw_startup`");
}

void advance(Phase from, Phase to, int line) {
    require_started(line);
    if (engine.phase != from) fail("takes Dst out of the order acquire, commit, wait, release");
    engine.phase = to;
}

Tile &dst_at(uint32_t dst, Phase phase) {
    uint32_t capacity = self->core.launch.is_dst_f32 ? 4 : 8;
    if (dst >= capacity) fail("uses tile %u of Dst, which holds %u", dst, capacity);
    if (engine.phase != phase)
        fail(phase == ACQUIRED ? "computes outside `tile_regs_acquire` and `tile_regs_commit`"
                               : "packs outside `tile_regs_wait` and `tile_regs_release`");
    return engine.dst[dst];
}

void initialise(const char *operation, uint32_t a, uint32_t b, bool adds_to_dst, int line) {
    require_started(line);
    engine.operation = operation, engine.a = a, engine.b = b, engine.adds_to_dst = adds_to_dst;
}

Tile &begin(const char *operation, uint32_t a, uint32_t b, uint32_t dst, int line) {
    require_started(line);
    if (!engine.operation || strcmp(engine.operation, operation) || engine.a != a || engine.b != b)
        fail("lacks the `%s_init` for these operands", operation);
    self->core.launch.report.tile_operations++;
    return dst_at(dst, ACQUIRED);
}

void unpack(Tile &to, uint32_t cb, uint32_t number, int source) {
    const Queue &queue = queue_at(cb, self->line);
    if (queue.consumer != COMPUTE || number >= queue.awaited)
        fail("reads tile %u of `%s`, which it has not waited for", number, queue.config.name);
    if (queue.config.page_size != engine.source_formats[source])
        fail("unpacks `%s` in another format than it has", queue.config.name);
    const char *page = &self->core.sram[queue.slot(queue.popped + number)];
    bool is_f32 = queue.config.page_size == sizeof(Tile);
    for (int i = 0; i < TILE; i++)
        for (int j = 0; j < TILE; j++)
            to[i][j] = is_f32 ? ((const float *)page)[in_faces(i, j)]
                              : from_bf16(((const uint16_t *)page)[in_faces(i, j)]);
}

template <typename Value>
void assign(Tile &dst, Value value) {
    bool is_f32 = self->core.launch.is_dst_f32;
    for (int i = 0; i < TILE; i++)
        for (int j = 0; j < TILE; j++)
            dst[i][j] = is_f32 ? value(i, j) : from_bf16(to_bf16(value(i, j)));
}

template <typename Combine>
void elementwise(Tile &dst, uint32_t a, uint32_t b, uint32_t m, uint32_t n, Combine combine) {
    Tile x, y;
    unpack(x, a, m, 0), unpack(y, b, n, 1);
    assign(dst, [&](int i, int j) {
        float value = combine(x[i][j], y[i][j]);
        return engine.adds_to_dst ? dst[i][j] + value : value;
    });
}

}  // namespace

void finish_compute() {
    if (engine.phase != RELEASED) fail("ends without releasing Dst");
}

void lw_set_source_formats(SrcOrder order, uint32_t a, uint32_t b, int line) {
    require_started(line);
    engine.is_reversed = order == SrcOrder::Reverse;
    engine.source_formats[engine.is_reversed] = queue_at(a, line).config.page_size;
    engine.source_formats[!engine.is_reversed] = queue_at(b, line).config.page_size;
}

void pack_reconfig_data_format(uint32_t cb, int line) {
    require_started(line);
    engine.pack_format = queue_at(cb, line).config.page_size;
}

void lw_start_up(SrcOrder order, uint32_t a, uint32_t b, uint32_t out, int line) {
    self->line = line;
    if (engine.is_started) fail("starts up twice");
    engine.is_started = true;
    lw_set_source_formats(order, a, b, line);
    pack_reconfig_data_format(out, line);
}

void tile_regs_acquire(int line) {
    advance(RELEASED, ACQUIRED, line);
    memset(engine.dst, 0, sizeof engine.dst);
}
void tile_regs_commit(int line) { advance(ACQUIRED, COMMITTED, line); }
void tile_regs_wait(int line) { advance(COMMITTED, AWAITED, line); }
void tile_regs_release(int line) { advance(AWAITED, RELEASED, line); }

void add_init(uint32_t a, uint32_t b, bool adds, int line) { initialise("add", a, b, adds, line); }
void sub_init(uint32_t a, uint32_t b, bool adds, int line) { initialise("sub", a, b, adds, line); }
void mul_init(uint32_t a, uint32_t b, int line) { initialise("mul", a, b, true, line); }
void matmul_init(uint32_t a, uint32_t b, int line) { initialise("matmul", a, b, true, line); }
void copy_init(uint32_t cb, int line) { initialise("copy", cb, NO_QUEUE, false, line); }
void relu_tile_init(int line) { initialise("relu_tile", NO_QUEUE, NO_QUEUE, false, line); }
void exp_tile_init(int line) { initialise("exp_tile", NO_QUEUE, NO_QUEUE, false, line); }

void add_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t dst, int line) {
    elementwise(begin("add", a, b, dst, line), a, b, i, j, [](float x, float y) { return x + y; });
}

void sub_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t dst, int line) {
    elementwise(begin("sub", a, b, dst, line), a, b, i, j, [](float x, float y) { return x - y; });
}

void mul_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t dst, int line) {
    elementwise(begin("mul", a, b, dst, line), a, b, i, j, [](float x, float y) { return x * y; });
}

void matmul_tiles(uint32_t a, uint32_t b, uint32_t m, uint32_t n, uint32_t dst, int line) {
    Tile &sums = begin("matmul", a, b, dst, line), x, y, totals;
    if (!engine.is_reversed) fail("multiplies matrices without `SrcOrder::Reverse`");
    unpack(x, a, m, 1), unpack(y, b, n, 0);
    memcpy(totals, sums, sizeof totals);
    for (int i = 0; i < TILE; i++)
        for (int k = 0; k < TILE; k++)
            for (int j = 0; j < TILE; j++) totals[i][j] += x[i][k] * y[k][j];
    assign(sums, [&](int i, int j) { return totals[i][j]; });
}

void copy_tile(uint32_t cb, uint32_t number, uint32_t dst, int line) {
    Tile &to = begin("copy", cb, NO_QUEUE, dst, line), x;
    unpack(x, cb, number, 0);
    assign(to, [&](int i, int j) { return x[i][j]; });
}

void relu_tile(uint32_t dst, int line) {
    Tile &x = begin("relu_tile", NO_QUEUE, NO_QUEUE, dst, line);
    assign(x, [&](int i, int j) { return x[i][j] > 0 ? x[i][j] : 0; });
}

void exp_tile(uint32_t dst, int line) {
    Tile &x = begin("exp_tile", NO_QUEUE, NO_QUEUE, dst, line);
    assign(x, [&](int i, int j) { return std::exp(x[i][j]); });
}

void lw_pack(uint32_t dst, uint32_t cb, bool has_slot, uint32_t slot, int line) {
    require_started(line);
    const Tile &from = dst_at(dst, AWAITED);
    Queue &queue = queue_at(cb, line);
    int64_t number = has_slot ? slot : queue.packed++;
    if (queue.producer != COMPUTE || number >= queue.reserved)
        fail("packs tile %lld of `%s`, which it has not reserved", (long long)number,
             queue.config.name);
    if (queue.config.page_size != engine.pack_format)
        fail("packs `%s` in another format than it has", queue.config.name);
    char *page = &self->core.sram[queue.slot(queue.pushed + number)];
    bool is_f32 = queue.config.page_size == sizeof(Tile);
    for (int i = 0; i < TILE; i++)
        for (int j = 0; j < TILE; j++)
            if (is_f32) ((float *)page)[in_faces(i, j)] = from[i][j];
            else ((uint16_t *)page)[in_faces(i, j)] = to_bf16(from[i][j]);
}
