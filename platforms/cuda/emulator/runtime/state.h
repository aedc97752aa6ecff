// What the parts of the runtime share. A fault leaves by `siglongjmp`, so whatever has a
// destructor lives in static storage.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "cuda_runtime_api.h"
#include "lw_emulator.h"

#define LW_EXPORT extern "C" __attribute__((visibility("default")))

namespace lw_emulator {

constexpr int WARP = 32, MAX_THREADS = 1024;
constexpr uint32_t ALL_LANES = ~0u;

struct Settings {
    int order = 0;  // 0 is forwards, 1 is backwards, and any other seeds a shuffle
    bool counts = false;
    int arch = 80;
    size_t shared_limit = 163 << 10;
};
static Settings settings;

// A place in the CUDA source. The address of its code leads to the kernel's own line, even from
// an inlined function; `line` may be 0.
struct Location {
    uintptr_t code;
    int line;
};
#define LW_AT(line) (lw_emulator::Location{(uintptr_t)__builtin_return_address(0) - 1, line})
#define LW_CALLER LW_AT(0)

struct Range {
    uintptr_t start;
    size_t bytes;

    bool holds(uintptr_t address, size_t count) const {
        return address - start < bytes && count <= bytes - (address - start);
    }
};

enum class Access : uint8_t { load, store, ldmatrix, copy_from, copy_to };

struct Thread;

// A warp's collective, at which a lane waits for the others.
struct Meeting {
    const char *name;
    Location where;
    uint32_t mask;
    bool is_aligned;  // Must all 32 lanes be at the same statement?
    void (*run)(Thread *warp, uint32_t mask);
    void *operands;
};

struct Copy {
    uintptr_t to, from;
    uint32_t bytes, source_bytes;
    uint64_t group;
    Location where;
};

struct Thread {
    enum State { absent, runnable, at_meeting, at_barrier, finished } state;
    void *stack_pointer;
    Range stack;
    unsigned index[3];
    int lane;
    Meeting meeting;
    std::vector<Copy> copies;  // in flight, oldest first
    uint64_t open_group;
};

static Thread threads[MAX_THREADS];
static Thread *current;        // null while the host's code runs
static const Launch *running;  // likewise
static Range kernel_arguments;
static unsigned current_block[3];

template <class T> static T &operands_of(Thread &thread) { return *(T *)thread.meeting.operands; }

// The offset of some code within its library, which the debugging information maps to a line.
static size_t code_offset(uintptr_t code) {
    Dl_info info;
    return code && dladdr((void *)code, &info) ? code - (uintptr_t)info.dli_fbase : 0;
}

// Does it lie in the running kernel's library, as its code, constants and variables do?
static bool is_in_program(const void *address) {
    Dl_info place, kernel;
    return dladdr(address, &place) && dladdr(running->kernel, &kernel) &&
           place.dli_fbase == kernel.dli_fbase;
}

}  // namespace lw_emulator
