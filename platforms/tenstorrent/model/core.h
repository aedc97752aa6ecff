// The state of a chip of Tensix cores. Only the kernel whose turn it is may touch it.
#pragma once

#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "lw_tensix.h"

enum Role { READER, COMPUTE, WRITER, ROLES };
constexpr int QUEUES = 32, TILE = 32, ELEMENTS = TILE * TILE;
// Addresses in SRAM. The firmware and the kernels lie below the buffers.
constexpr int64_t FIRST_SEMAPHORE = 4096, SEMAPHORE_STEP = 16, FIRST_BUFFER = 128 * 1024;

// What the host passes and gets back. _launch.py mirrors these.
struct Tensor { char *data; int64_t base, pages, page_size; };
struct QueueConfig { int64_t pages, page_size; const char *name; };
struct KernelConfig {
    void (*main)();
    const int64_t *arguments;
    int64_t argument_count;
    const Tensor *accessors;
    int64_t accessor_count;
};
struct SemaphoreConfig { int64_t initial_value; const char *name; };
struct CoreConfig { int64_t x, y; KernelConfig kernels[ROLES]; };
struct Report {
    int64_t tiles_read, bytes_read, tiles_written, bytes_written, pushes, pops, tile_operations;
    int64_t tiles_multicast, bytes_multicast;
    int64_t core, lines[ROLES];  // where each of its kernels was at fault or blocked, or 0
    char fault[1024];
};
struct Launch {
    const CoreConfig *cores;
    int64_t core_count;
    const SemaphoreConfig *semaphores;
    int64_t semaphore_count;
    QueueConfig queues[QUEUES];
    int64_t is_dst_f32;
    Report report;
};

struct Queue {
    QueueConfig config{};
    int64_t address = 0;
    int64_t pushed = 0, popped = 0;  // in all, so their difference is what it holds
    int64_t reserved = 0, awaited = 0, packed = 0;
    int producer = -1, consumer = -1;

    int64_t slot(int64_t number) const {
        return address + number % config.pages * config.page_size;
    }
};

struct Transfer { char *dram; int64_t sram, size; };

struct Core {
    Launch &launch;
    const CoreConfig &config;
    std::vector<char> sram;
    Queue queues[QUEUES];

    uint32_t &word(int64_t address) { return *(uint32_t *)&sram[address]; }
};

struct Chip;

// One kernel of one core.
struct Thread {
    Thread(Chip &chip, Core &core, Role role) : chip(chip), core(core), role(role) {}

    Chip &chip;
    Core &core;
    Role role;
    int line = 0;
    std::vector<Transfer> reads{}, writes{};
    bool owes_write_barrier = false, owes_atomic_barrier = false, is_done = false;
    std::function<bool()> can_go_on{};  // empty unless it is blocked
    std::function<std::string()> awaits{};
    std::condition_variable has_turn{};
};

// On its way from one core's SRAM to others'.
struct Packet {
    enum Kind { WRITE, INCREMENT } kind;
    Thread *sender;
    std::vector<Core *> receivers;
    int64_t to, from, size;
    std::vector<char> data{};  // empty until it has left the sender
};

struct Chip {
    Launch &launch;
    std::deque<Core> cores{};
    std::deque<Thread> threads{};
    std::deque<Packet> packets{};  // oldest first
    std::mutex mutex{};
    size_t turn = 0;
    bool has_failed = false;
};

inline thread_local Thread *self;

// chip.cpp
[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char *why, ...);
void block_until(std::function<bool()> can_go_on, std::function<std::string()> awaits);

// queues.cpp
Queue &queue_at(uint32_t cb, int line);
// The buffer whose slots these are, if the kernel has reserved them all, or waited for them all.
const Queue *holder(const Core &core, Role role, int64_t address, int64_t size, bool fills);
bool is_moving(const std::vector<Transfer> &moves, int64_t address, int64_t size);

// multicast.cpp
void deliver(Packet &packet);
void deliver_own(Packet::Kind kind);
bool is_arriving(int64_t address, int64_t size);
bool is_leaving(int64_t address, int64_t size);

// compute.cpp
void finish_compute();

inline bool overlap(int64_t a, int64_t a_size, int64_t b, int64_t b_size) {
    return a < b + b_size && b < a + a_size;
}
