// The state of one Tensix core, which its three kernels share.
#pragma once

#include <condition_variable>
#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include "lw_tensix.h"

enum Role { READER, COMPUTE, WRITER, ROLES };
constexpr int QUEUES = 32, TILE = 32, ELEMENTS = TILE * TILE;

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
struct Report {
    int64_t tiles_read, bytes_read, tiles_written, bytes_written, pushes, pops, tile_operations;
    int64_t lines[ROLES];  // where each kernel was at fault or blocked, or 0
    char fault[1024];
};
struct Launch {
    KernelConfig kernels[ROLES];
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
    std::vector<char> sram;
    Queue queues[QUEUES];
    std::mutex mutex;
    std::condition_variable changed;
    // What each kernel is blocked on: `tiles` that are visible, or else that many free slots.
    struct Wait { const Queue *queue; int64_t tiles; bool is_for_room; int line; } waits[ROLES]{};
    bool is_done[ROLES]{};
    bool has_failed = false;
};

// Unwinds a kernel once the core has failed.
struct Stop {};

struct Thread {
    Core &core;
    Role role;
    int line = 0;
    std::vector<Transfer> reads{}, writes{};
};

inline thread_local Thread *self;

[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char *why, ...);
Queue &queue_at(uint32_t cb, int line);
void reset_compute();
void finish_compute();
