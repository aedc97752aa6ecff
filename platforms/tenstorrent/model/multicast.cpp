// Semaphores, and writes from one core to others. A write is checked when it starts, the earliest
// that it could land. It leaves at a flush and lands at a barrier, or else when all are blocked.
#include <algorithm>

#include "api/dataflow/dataflow_api.h"
#include "core.h"

namespace {

// What an address on the NoC says. The encoding is the model's own.
struct Target { uint32_t at; uint8_t x_start, y_start, x_end, y_end; };

const char *semaphore_name(uint64_t address, int line) {
    const Launch &launch = self->core.launch;
    self->line = line;
    for (int64_t id = 0; id < launch.semaphore_count; id++)
        if (address == uint64_t(FIRST_SEMAPHORE + id * SEMAPHORE_STEP))
            return launch.semaphores[id].name;
    fail("uses an address as a semaphore, where the host made none");
}

Target decoded(uint64_t address) {
    Target target;
    memcpy(&target, &address, sizeof target);
    return target;
}

Core &core_at(int x, int y) {
    for (Core &core : self->chip.cores)
        if (core.config.x == x && core.config.y == y) return core;
    fail("sends to (%d, %d) on the NoC, where no core runs this program", x, y);
}

// The sender may lie in the rectangle, but is left out.
std::vector<Core *> receivers_in(const Target &target, uint32_t expected) {
    std::vector<Core *> found;
    for (int y = target.y_start; y <= target.y_end; y++)
        for (int x = target.x_start; x <= target.x_end; x++)
            if (Core &core = core_at(x, y); &core != &self->core) found.push_back(&core);
    if (found.empty() || found.size() != expected)
        fail("multicasts to %u cores, in a rectangle that has %zu others", expected, found.size());
    return found;
}

void depart(Packet &packet) {
    const char *source = packet.sender->core.sram.data() + packet.from;
    if (packet.data.empty()) packet.data.assign(source, source + packet.size);
}

void send_write(std::vector<Core *> receivers, uint32_t to, uint32_t from, uint32_t size) {
    self->chip.packets.push_back({Packet::WRITE, self, std::move(receivers), to, from, size});
    self->owes_write_barrier = true;
}

}  // namespace

void deliver(Packet &packet) {
    depart(packet);
    for (Core *core : packet.receivers)
        if (packet.kind == Packet::INCREMENT) core->word(packet.to) += *(uint32_t *)&packet.data[0];
        else memcpy(&core->sram[packet.to], packet.data.data(), packet.size);
}

void deliver_own(Packet::Kind kind) {
    std::deque<Packet> &packets = self->chip.packets;
    auto is_own = [&](const Packet &each) { return each.sender == self && each.kind == kind; };
    for (Packet &packet : packets)
        if (is_own(packet)) deliver(packet);
    packets.erase(std::remove_if(packets.begin(), packets.end(), is_own), packets.end());
}

bool is_arriving(int64_t address, int64_t size) {
    for (const Packet &packet : self->chip.packets)
        if (overlap(packet.to, packet.size, address, size) &&
            std::count(packet.receivers.begin(), packet.receivers.end(), &self->core))
            return true;
    return false;
}

bool is_leaving(int64_t address, int64_t size) {
    for (const Packet &packet : self->chip.packets)
        if (&packet.sender->core == &self->core && packet.data.empty() &&
            overlap(packet.from, packet.size, address, size))
            return true;
    return false;
}

uint64_t get_noc_multicast_addr(uint32_t x_start, uint32_t y_start, uint32_t x_end, uint32_t y_end,
                                uint32_t at) {
    Target target{at, uint8_t(x_start), uint8_t(y_start), uint8_t(x_end), uint8_t(y_end)};
    uint64_t address;
    memcpy(&address, &target, sizeof address);
    return address;
}

uint64_t get_noc_addr(uint32_t x, uint32_t y, uint32_t at) {
    return get_noc_multicast_addr(x, y, x, y, at);
}

void noc_async_write_multicast(uint32_t from, uint64_t to, uint32_t size, uint32_t count, bool,
                               int line) {
    self->line = line;
    const Queue *source = holder(self->core, self->role, from, size, true);
    if (!source) source = holder(self->core, self->role, from, size, false);
    if (!source) fail("multicasts what is not whole slots that it has reserved or waited for");
    if (is_moving(self->reads, from, size))
        fail("multicasts tiles of `%s` before the barrier for their reads", source->config.name);
    Target target = decoded(to);
    std::vector<Core *> receivers = receivers_in(target, count);
    for (const Core *core : receivers)
        if (!holder(*core, READER, target.at, size, true))
            fail("multicasts tiles of `%s` into slots that the reader at (%lld, %lld) on the NoC "
                 "has not reserved",
                 source->config.name, (long long)core->config.x, (long long)core->config.y);
    Report &report = self->core.launch.report;
    report.tiles_multicast += count * (size / source->config.page_size);
    report.bytes_multicast += int64_t{count} * size;
    send_write(std::move(receivers), target.at, from, size);
}

void noc_async_writes_flushed(int) {
    for (Packet &packet : self->chip.packets)
        if (packet.sender == self) depart(packet);
}

void noc_async_atomic_barrier(int) {
    deliver_own(Packet::INCREMENT);
    self->owes_atomic_barrier = false;
}

uintptr_t get_semaphore(uint32_t id, int line) {
    uintptr_t address = FIRST_SEMAPHORE + id * SEMAPHORE_STEP;
    semaphore_name(address, line);
    return address;
}

void noc_semaphore_set(volatile uint32_t *semaphore, uint32_t value, int line) {
    semaphore_name((uintptr_t)semaphore, line);
    self->core.word((uintptr_t)semaphore) = value;
}

void noc_semaphore_wait(volatile uint32_t *semaphore, uint32_t value, int line) {
    const char *name = semaphore_name((uintptr_t)semaphore, line);
    const uint32_t &word = self->core.word((uintptr_t)semaphore);
    block_until([&] { return word == value; },
                [&] {
                    return std::to_string(value) + " in semaphore `" + name + "`, which holds " +
                           std::to_string(word);
                });
}

void noc_semaphore_inc(uint64_t semaphore, uint32_t by, int line) {
    Target target = decoded(semaphore);
    semaphore_name(target.at, line);
    Core *core = &core_at(target.x_start, target.y_start);
    std::vector<char> data((char *)&by, (char *)(&by + 1));
    self->chip.packets.push_back({Packet::INCREMENT, self, {core}, target.at, 0, sizeof by, data});
    self->owes_atomic_barrier = true;
}

void noc_semaphore_set_multicast(uint32_t from, uint64_t to, uint32_t count, bool, int line) {
    Target target = decoded(to);
    semaphore_name(from, line), semaphore_name(target.at, line);
    send_write(receivers_in(target, count), target.at, from, sizeof(uint32_t));
}
