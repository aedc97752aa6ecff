// Every kernel of every core has a thread. They take turns, each until it blocks, so a run is
// repeatable. Packets between cores arrive as late as they may: when no kernel can go on.
#include <cstdarg>
#include <cstdio>
#include <system_error>
#include <thread>

#include "core.h"

namespace {

const char *const ROLE_NAMES[ROLES] = {"reader", "compute kernel", "writer"};

// Unwinds a kernel once the chip has failed.
struct Stop {};

// Only the first fault is kept.
void record(Chip &chip, const Core &core, const std::string &fault) {
    if (chip.has_failed) return;
    Report &report = chip.launch.report;
    snprintf(report.fault, sizeof report.fault, "%s", fault.c_str());
    report.core = &core.config - chip.launch.cores;
    chip.has_failed = true;
    for (Thread &thread : chip.threads) thread.has_turn.notify_one();
}

// Describes the first core that has not finished, if there is one.
void report_deadlock(Chip &chip) {
    const Core *first = nullptr, *latest = nullptr;
    std::string fault;
    int others = 0;
    for (const Thread &thread : chip.threads) {
        if (thread.is_done) continue;
        if (!first) first = latest = &thread.core;
        others += &thread.core != latest;
        latest = &thread.core;
        if (latest != first) continue;
        fault += std::string(fault.empty() ? "deadlock: the " : "; the ") +
                 ROLE_NAMES[thread.role] + " waits for " + thread.awaits();
        chip.launch.report.lines[thread.role] = thread.line;
    }
    if (others == 1) fault += "; 1 other core is blocked too";
    if (others > 1) fault += "; " + std::to_string(others) + " other cores are blocked too";
    if (first) record(chip, *first, fault);
}

void pass_turn(Chip &chip) {
    while (!chip.has_failed) {
        for (size_t tried = 0; tried < chip.threads.size(); tried++) {
            chip.turn = (chip.turn + 1) % chip.threads.size();
            Thread &next = chip.threads[chip.turn];
            if (!next.is_done && (!next.can_go_on || next.can_go_on()))
                return next.has_turn.notify_one();
        }
        if (chip.packets.empty()) return report_deadlock(chip);
        deliver(chip.packets.front());
        chip.packets.pop_front();
    }
}

// A thread holds the chip's lock at all times but here.
void wait_for_turn() {
    Chip &chip = self->chip;
    std::unique_lock lock(chip.mutex, std::adopt_lock);
    self->has_turn.wait(lock, [&] { return chip.has_failed || &chip.threads[chip.turn] == self; });
    lock.release();
    if (chip.has_failed) throw Stop();
}

void run_kernel(Thread *thread) {
    std::lock_guard lock(thread->chip.mutex);
    self = thread;
    try {
        wait_for_turn();
        self->core.config.kernels[self->role].main();
        self->line = 0;
        if (!self->reads.empty() || !self->writes.empty() || self->owes_write_barrier)
            fail("ends with no barrier for a copy");
        if (self->owes_atomic_barrier) fail("ends with no barrier for an increment");
        if (self->role == COMPUTE) finish_compute();
    } catch (Stop) {
    }
    self->is_done = true;
    pass_turn(self->chip);
}

void add_core(Chip &chip, const CoreConfig &config) {
    Launch &launch = chip.launch;
    Core &core = chip.cores.emplace_back(Core{launch, config});
    int64_t end = FIRST_BUFFER;
    for (int cb = 0; cb < QUEUES; cb++) {
        core.queues[cb].config = launch.queues[cb];
        core.queues[cb].address = end;
        end += launch.queues[cb].pages * launch.queues[cb].page_size;
    }
    core.sram.assign(end, (char)0xff);
    for (int64_t id = 0; id < launch.semaphore_count; id++)
        core.word(FIRST_SEMAPHORE + id * SEMAPHORE_STEP) = launch.semaphores[id].initial_value;
    for (Role role : {READER, COMPUTE, WRITER}) chip.threads.emplace_back(chip, core, role);
}

}  // namespace

void fail(const char *why, ...) {
    char text[512];
    va_list values;
    va_start(values, why);
    vsnprintf(text, sizeof text, why, values);
    va_end(values);
    self->core.launch.report.lines[self->role] = self->line;
    record(self->chip, self->core, std::string("the ") + ROLE_NAMES[self->role] + " " + text);
    throw Stop();
}

void block_until(std::function<bool()> can_go_on, std::function<std::string()> awaits) {
    if (can_go_on()) return;
    self->can_go_on = std::move(can_go_on), self->awaits = std::move(awaits);
    pass_turn(self->chip);
    wait_for_turn();
    self->can_go_on = nullptr;
}

uint32_t lw_runtime_argument(int position, int line) {
    const KernelConfig &kernel = self->core.config.kernels[self->role];
    self->line = line;
    if (position < 0 || position >= kernel.argument_count)
        fail("reads runtime argument %d, of %lld", position, (long long)kernel.argument_count);
    return (uint32_t)kernel.arguments[position];
}

extern "C" LW_API void lw_run_chip(Launch *launch) {
    Chip chip{*launch};
    for (int64_t n = 0; n < launch->core_count; n++) add_core(chip, launch->cores[n]);
    std::vector<std::thread> running;
    try {
        for (Thread &thread : chip.threads) running.emplace_back(run_kernel, &thread);
    } catch (const std::system_error &) {
        std::lock_guard lock(chip.mutex);
        record(chip, chip.cores.back(), "the host has too few threads; build with fewer `cores`");
    }
    for (std::thread &thread : running) thread.join();
    for (const Core &core : chip.cores)
        for (const Queue &queue : core.queues)
            if (queue.pushed != queue.popped)
                record(chip, core,
                       "`" + std::string(queue.config.name) + "` does not balance: " +
                           std::to_string(queue.pushed) + " tiles were pushed and " +
                           std::to_string(queue.popped) + " popped");
}
