// Circular buffers, deadlock, and the three threads of a core.
#include <cstdarg>
#include <cstdio>
#include <thread>

#include "core.h"

namespace {

const char *const ROLE_NAMES[ROLES] = {"reader", "compute kernel", "writer"};
// The firmware and the kernels lie below this address.
constexpr int64_t FIRST_BUFFER = 128 * 1024;

// Needs the lock. Only the first fault is kept.
void record(Core &core, const std::string &fault) {
    if (!core.has_failed)
        snprintf(core.launch.report.fault, sizeof core.launch.report.fault, "%s", fault.c_str());
    core.has_failed = true;
    core.changed.notify_all();
}

bool is_met(const Core::Wait &wait) {
    int64_t held = wait.queue->pushed - wait.queue->popped;
    return (wait.is_for_room ? wait.queue->config.pages - held : held) >= wait.tiles;
}

// Needs the lock. Called whenever a kernel stops making progress.
void detect_deadlock(Core &core) {
    std::string fault;
    for (int role = 0; role < ROLES; role++) {
        const Core::Wait &wait = core.waits[role];
        if (core.has_failed || (!core.is_done[role] && (!wait.queue || is_met(wait)))) return;
        if (core.is_done[role]) continue;
        fault += std::string(fault.empty() ? "deadlock: the " : "; the ") + ROLE_NAMES[role] +
                 (wait.is_for_room ? " waits for room for " : " waits for ") +
                 std::to_string(wait.tiles) + (wait.tiles == 1 ? " tile in `" : " tiles in `") +
                 wait.queue->config.name + "`, which holds " +
                 std::to_string(wait.queue->pushed - wait.queue->popped) + " of " +
                 std::to_string(wait.queue->config.pages);
    }
    if (fault.empty()) return;
    for (int role = 0; role < ROLES; role++)
        core.launch.report.lines[role] = core.is_done[role] ? 0 : core.waits[role].line;
    record(core, fault);
}

void block_until(Core::Wait wait) {
    Core &core = self->core;
    std::unique_lock lock(core.mutex);
    core.waits[self->role] = wait;
    detect_deadlock(core);
    core.changed.wait(lock, [&] { return core.has_failed || is_met(wait); });
    core.waits[self->role] = {};
    if (core.has_failed) throw Stop();
}

Queue &claim(uint32_t cb, uint32_t tiles, bool produces, int line) {
    Queue &queue = queue_at(cb, line);
    if (!tiles || queue.config.pages % tiles)
        fail("uses %u tiles of `%s` at a time, which does not divide its %lld", tiles,
             queue.config.name, (long long)queue.config.pages);
    std::unique_lock lock(self->core.mutex);
    int &owner = produces ? queue.producer : queue.consumer;
    if (owner < 0) owner = self->role;
    lock.unlock();
    if (owner != self->role)
        fail("is a second %s of `%s`", produces ? "producer" : "consumer", queue.config.name);
    return queue;
}

bool is_moving(const std::vector<Transfer> &moves, const Queue &queue, int64_t first, int64_t n) {
    for (const Transfer &transfer : moves)
        for (int64_t k = 0; k < n; k++)
            if (transfer.sram == queue.slot(first + k)) return true;
    return false;
}

void run_kernel(Core &core, Role role) {
    Thread thread{core, role};
    self = &thread;
    try {
        if (role == COMPUTE) reset_compute();
        core.launch.kernels[role].main();
        thread.line = 0;
        if (!thread.reads.empty() || !thread.writes.empty())
            fail("ends with no barrier for a copy");
        if (role == COMPUTE) finish_compute();
    } catch (Stop) {
    }
    std::lock_guard lock(core.mutex);
    core.is_done[role] = true;
    detect_deadlock(core);
}

}  // namespace

void fail(const char *why, ...) {
    char text[512];
    va_list values;
    va_start(values, why);
    vsnprintf(text, sizeof text, why, values);
    va_end(values);
    std::lock_guard lock(self->core.mutex);
    if (!self->core.has_failed) self->core.launch.report.lines[self->role] = self->line;
    record(self->core, std::string("the ") + ROLE_NAMES[self->role] + " " + text);
    throw Stop();
}

Queue &queue_at(uint32_t cb, int line) {
    self->line = line;
    if (cb >= QUEUES || !self->core.queues[cb].config.pages)
        fail("uses circular buffer %u, which the host did not make", cb);
    return self->core.queues[cb];
}

uint32_t lw_runtime_argument(int position, int line) {
    const KernelConfig &kernel = self->core.launch.kernels[self->role];
    self->line = line;
    if (position < 0 || position >= kernel.argument_count)
        fail("reads runtime argument %d, of %lld", position, (long long)kernel.argument_count);
    return (uint32_t)kernel.arguments[position];
}

void cb_reserve_back(uint32_t cb, uint32_t tiles, int line) {
    Queue &queue = claim(cb, tiles, true, line);
    block_until({&queue, tiles, true, line});
    if (tiles > queue.reserved) queue.reserved = tiles;
}

void cb_push_back(uint32_t cb, uint32_t tiles, int line) {
    Queue &queue = claim(cb, tiles, true, line);
    if (tiles > queue.reserved)
        fail("pushes tiles of `%s` that it has not reserved", queue.config.name);
    if (is_moving(self->reads, queue, queue.pushed, tiles))
        fail("pushes tiles of `%s` before the barrier for their reads", queue.config.name);
    std::lock_guard lock(self->core.mutex);
    queue.pushed += tiles, queue.reserved -= tiles, queue.packed = 0;
    self->core.launch.report.pushes += tiles;
    self->core.changed.notify_all();
}

void cb_wait_front(uint32_t cb, uint32_t tiles, int line) {
    Queue &queue = claim(cb, tiles, false, line);
    block_until({&queue, tiles, false, line});
    if (tiles > queue.awaited) queue.awaited = tiles;
}

void cb_pop_front(uint32_t cb, uint32_t tiles, int line) {
    Queue &queue = claim(cb, tiles, false, line);
    if (tiles > queue.awaited)
        fail("pops tiles of `%s` that it has not waited for", queue.config.name);
    if (is_moving(self->writes, queue, queue.popped, tiles))
        fail("pops tiles of `%s` before the barrier for their writes", queue.config.name);
    // All ones is NaN in both formats, so a stale tile cannot pass for a fresh one.
    for (uint32_t k = 0; k < tiles; k++)
        memset(&self->core.sram[queue.slot(queue.popped + k)], 0xff, queue.config.page_size);
    std::lock_guard lock(self->core.mutex);
    queue.popped += tiles, queue.awaited -= tiles;
    self->core.launch.report.pops += tiles;
    self->core.changed.notify_all();
}

// Runs one core to its end. The report's counts go on from where they stand.
extern "C" LW_API void lw_run_core(Launch *launch) {
    Core core{*launch};
    int64_t end = FIRST_BUFFER;
    for (int cb = 0; cb < QUEUES; cb++) {
        core.queues[cb].config = launch->queues[cb];
        core.queues[cb].address = end;
        end += launch->queues[cb].pages * launch->queues[cb].page_size;
    }
    core.sram.assign(end, (char)0xff);
    std::thread reader(run_kernel, std::ref(core), READER);
    std::thread writer(run_kernel, std::ref(core), WRITER);
    run_kernel(core, COMPUTE);
    reader.join(), writer.join();
    for (const Queue &queue : core.queues)
        if (queue.pushed != queue.popped)
            record(core, "`" + std::string(queue.config.name) + "` does not balance: " +
                             std::to_string(queue.pushed) + " tiles were pushed and " +
                             std::to_string(queue.popped) + " popped");
}
