// Run a grid: one block at a time, and in it one warp at a time, as far as that warp can go.
// Threads that are so far out of step show a missing barrier.
namespace lw_emulator {

static void *scheduler_stack;
static void (*thread_body)(const void *);
static uint64_t random_state;

static uint32_t random_below(uint32_t limit) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (random_state >> 32) * limit >> 32;
}

static void arrange(int *turns, int count) {
    for (int i = 0; i < count; i++) turns[i] = settings.order == 1 ? count - 1 - i : i;
    if (settings.order > 1)
        for (int i = 1; i < count; i++) std::swap(turns[i], turns[random_below(i + 1)]);
}

LW_INLINE static void suspend(Thread::State state) {
    current->state = state;
    lw_switch_stacks(&current->stack_pointer, scheduler_stack);
}

static void thread_main() {
    thread_body((const void *)kernel_arguments.start);
    suspend(Thread::finished);
}

LW_INLINE static void meet(const Meeting &meeting) {
    if (!current) fault(cudaErrorLaunchFailure, meeting.where, "calls %s", meeting.name);
    if (!(meeting.mask >> current->lane & 1))
        fault(cudaErrorLaunchFailure, meeting.where,
              "calls %s with a mask that leaves it out", meeting.name);
    current->meeting = meeting;
    suspend(Thread::at_meeting);
}

// A thread that `warp[lane]` is still waiting for, if there is one.
static const Thread *latecomer(const Thread *warp, int lane) {
    const Meeting &meeting = warp[lane].meeting;
    for (int other = 0; other < WARP; other++) {
        const Thread &thread = warp[other];
        if (!(meeting.mask >> other & 1) || (thread.state == Thread::absent && !meeting.is_aligned))
            continue;
        if (thread.state != Thread::at_meeting || thread.meeting.run != meeting.run ||
            thread.meeting.mask != meeting.mask ||
            (meeting.is_aligned && thread.meeting.where.line != meeting.where.line))
            return &thread;
    }
    return nullptr;
}

[[noreturn]] static void report_missed(Thread &waiting, const Thread &missing) {
    char excuse[100];
    if (missing.state == Thread::absent || missing.state == Thread::finished)
        strcpy(excuse, missing.state == Thread::absent ? "is not in the block" : "has returned");
    else
        snprintf(excuse, sizeof excuse, "waits at %s on %s", missing.meeting.name,
                 mention(missing.meeting.where));
    current = &waiting;
    fault(cudaErrorLaunchFailure, waiting.meeting.where,
          "waits at %s for thread %d, which %s", waiting.meeting.name, int(&missing - threads),
          excuse);
}

static bool hold_meetings(Thread *warp) {
    bool was_any_held = false;
    for (int lane = 0; lane < WARP; lane++) {
        if (warp[lane].state != Thread::at_meeting || latecomer(warp, lane)) continue;
        uint32_t present = 0;
        for (int other = 0; other < WARP; other++)
            if (warp[lane].meeting.mask >> other & 1 && warp[other].state != Thread::absent)
                present |= 1u << other, warp[other].state = Thread::runnable;
        current = &warp[lane];
        current->meeting.run(warp, present);
        was_any_held = true;
    }
    return was_any_held;
}

static void run_warp(Thread *warp) {
    int turns[WARP];
    arrange(turns, WARP);
    do {
        for (int lane : turns) {
            if (warp[lane].state != Thread::runnable) continue;
            current = &warp[lane];
            lw_switch_stacks(&scheduler_stack, current->stack_pointer);
        }
        count_requests();
        stop_if_interrupted();
    } while (hold_meetings(warp));
    for (int lane = 0; lane < WARP; lane++)
        if (warp[lane].state == Thread::at_meeting) report_missed(warp[lane], *latecomer(warp, lane));
}

static bool pass_barrier(int count) {
    Thread *const end = threads + count;
    Thread *first = std::find_if(threads, end, [](auto &t) { return t.state == Thread::at_barrier; });
    if (first == end) return false;
    for (Thread *thread = threads; thread != end; thread++) {
        if (thread->state != Thread::at_barrier || thread->meeting.where.line != first->meeting.where.line)
            report_missed(*first, *thread);
        thread->state = Thread::runnable;
    }
    return true;
}

static void run_block(int count) {
    for (const SharedArray &array : shared_arrays) refresh(array);
    for (Thread *thread = threads; thread != threads + count; thread++) {
        thread->state = Thread::runnable;
        thread->copies.clear(), thread->open_group = 0;
        begin_at(*thread, thread_main);
    }
    const int warps = (count + WARP - 1) / WARP;
    do {
        int turns[MAX_THREADS / WARP];
        arrange(turns, warps);
        for (int i = 0; i < warps; i++) run_warp(threads + turns[i] * WARP);
    } while (pass_barrier(count));
}

static void unflatten(uint64_t number, const unsigned *extents, unsigned *index) {
    for (int axis = 0; axis < 3; number /= extents[axis++]) index[axis] = number % extents[axis];
}

static void run_grid(const Launch &how) {
    const int count = how.block[0] * how.block[1] * how.block[2];
    for (int i = 0; i < MAX_THREADS; i++) {
        threads[i].state = Thread::absent, threads[i].lane = i % WARP;
        unflatten(i, how.block, threads[i].index);
        if (i < count && !ensure_stack(threads[i]))
            fault(cudaErrorMemoryAllocation, {0, how.line}, "has no memory for threads' stacks");
    }
    lay_out_shared(how.dynamic_bytes);
    random_state = settings.order;
    // A step that is prime to the number of blocks visits each once.
    constexpr uint64_t PRIME = (uint64_t(1) << 61) - 1;
    const uint64_t blocks = uint64_t(how.grid[0]) * how.grid[1] * how.grid[2];
    const uint64_t step = settings.order == 0 ? 1 : settings.order == 1 ? blocks - 1 : PRIME % blocks;
    uint64_t block = settings.order < 2 ? settings.order * step : random_below(~0u) % blocks;
    for (uint64_t done = 0; done < blocks; done++, block = (block + step) % blocks) {
        unflatten(block, how.grid, current_block);
        run_block(count);
    }
}

unsigned coordinate(Coordinates which, int axis) {
    switch (which) {
        case thread_index: return current->index[axis];
        case block_index: return current_block[axis];
        case block_extent: return running->block[axis];
        default: return running->grid[axis];
    }
}

void sync_block(int line) {
    current->meeting.name = "__syncthreads", current->meeting.where = LW_AT(line);
    suspend(Thread::at_barrier);
}

void sync_warp(uint32_t mask, int line) {
    meet({"__syncwarp", LW_AT(line), mask, false, [](Thread *, uint32_t) {}, nullptr});
}

struct Exchange {
    int source;
    uint64_t given, taken;
};

static void run_shuffle(Thread *warp, uint32_t mask) {
    for (int lane = 0; lane < WARP; lane++) {
        if (!(mask >> lane & 1)) continue;
        Exchange &own = operands_of<Exchange>(warp[lane]);
        own.taken = mask >> own.source & 1 ? operands_of<Exchange>(warp[own.source]).given
                                           : poison_pattern() * uint64_t(0x0001000100010001);
    }
}

uint64_t shuffle(Shuffle kind, uint32_t mask, uint64_t value, int operand, int width, int line) {
    if (width < 1 || width > WARP || width & (width - 1))
        fault(cudaErrorLaunchFailure, LW_AT(line), "shuffles with a width of %d", width);
    const int lane = current->lane, first = lane & -width, last = first + width - 1;
    operand &= WARP - 1;
    int source = kind == Shuffle::index  ? first + operand % width
                 : kind == Shuffle::up   ? lane - operand
                 : kind == Shuffle::down ? lane + operand
                                         : lane ^ operand;
    if (kind == Shuffle::up ? source < first : source > last) source = lane;
    Exchange exchange{source, value, 0};
    meet({"a shuffle", LW_AT(line), mask, false, run_shuffle, &exchange});
    return exchange.taken;
}

}  // namespace lw_emulator
