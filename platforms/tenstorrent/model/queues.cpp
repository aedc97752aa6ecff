// Circular buffers.
#include "core.h"

namespace {

void wait_for(const Queue &queue, int64_t tiles, bool is_for_room) {
    auto held = [&] { return queue.pushed - queue.popped; };
    block_until([&] { return (is_for_room ? queue.config.pages - held() : held()) >= tiles; },
                [&] {
                    return (is_for_room ? "room for " : "") + std::to_string(tiles) +
                           (tiles == 1 ? " tile in `" : " tiles in `") + queue.config.name +
                           "`, which holds " + std::to_string(held()) + " of " +
                           std::to_string(queue.config.pages);
                });
}

Queue &claim(uint32_t cb, uint32_t tiles, bool produces, int line) {
    Queue &queue = queue_at(cb, line);
    if (!tiles || queue.config.pages % tiles)
        fail("uses %u tiles of `%s` at a time, which does not divide its %lld", tiles,
             queue.config.name, (long long)queue.config.pages);
    int &owner = produces ? queue.producer : queue.consumer;
    if (owner < 0) owner = self->role;
    if (owner != self->role)
        fail("is a second %s of `%s`", produces ? "producer" : "consumer", queue.config.name);
    return queue;
}

}  // namespace

bool is_moving(const std::vector<Transfer> &moves, int64_t address, int64_t size) {
    for (const Transfer &move : moves)
        if (overlap(move.sram, move.size, address, size)) return true;
    return false;
}

const Queue *holder(const Core &core, Role role, int64_t address, int64_t size, bool fills) {
    for (const Queue &queue : core.queues) {
        if ((fills ? queue.producer : queue.consumer) != role) continue;
        int64_t next = address, first = fills ? queue.pushed : queue.popped;
        for (int64_t k = 0; k < (fills ? queue.reserved : queue.awaited); k++)
            if (queue.slot(first + k) == next && (next += queue.config.page_size) == address + size)
                return &queue;
    }
    return nullptr;
}

Queue &queue_at(uint32_t cb, int line) {
    self->line = line;
    if (cb >= QUEUES || !self->core.queues[cb].config.pages)
        fail("uses circular buffer %u, which the host did not make", cb);
    return self->core.queues[cb];
}

void cb_reserve_back(uint32_t cb, uint32_t tiles, int line) {
    Queue &queue = claim(cb, tiles, true, line);
    wait_for(queue, tiles, true);
    if (tiles > queue.reserved) queue.reserved = tiles;
}

void cb_push_back(uint32_t cb, uint32_t tiles, int line) {
    Queue &queue = claim(cb, tiles, true, line);
    if (tiles > queue.reserved)
        fail("pushes tiles of `%s` that it has not reserved", queue.config.name);
    for (uint32_t k = 0; k < tiles; k++) {
        int64_t slot = queue.slot(queue.pushed + k), size = queue.config.page_size;
        if (is_moving(self->reads, slot, size))
            fail("pushes tiles of `%s` before the barrier for their reads", queue.config.name);
        if (is_arriving(slot, size))
            fail("pushes tiles of `%s` before their multicast has arrived", queue.config.name);
    }
    queue.pushed += tiles, queue.reserved -= tiles, queue.packed = 0;
    self->core.launch.report.pushes += tiles;
}

void cb_wait_front(uint32_t cb, uint32_t tiles, int line) {
    Queue &queue = claim(cb, tiles, false, line);
    wait_for(queue, tiles, false);
    if (tiles > queue.awaited) queue.awaited = tiles;
}

void cb_pop_front(uint32_t cb, uint32_t tiles, int line) {
    Queue &queue = claim(cb, tiles, false, line);
    if (tiles > queue.awaited)
        fail("pops tiles of `%s` that it has not waited for", queue.config.name);
    for (uint32_t k = 0; k < tiles; k++) {
        int64_t slot = queue.slot(queue.popped + k), size = queue.config.page_size;
        if (is_moving(self->writes, slot, size))
            fail("pops tiles of `%s` before the barrier for their writes", queue.config.name);
        if (is_leaving(slot, size))
            fail("pops tiles of `%s` before their multicast has left", queue.config.name);
        // All ones is NaN in both formats, so a stale tile cannot pass for a fresh one.
        memset(&self->core.sram[slot], 0xff, size);
    }
    queue.popped += tiles, queue.awaited -= tiles;
    self->core.launch.report.pops += tiles;
}
