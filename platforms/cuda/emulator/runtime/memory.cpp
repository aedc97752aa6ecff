// Global and shared memory, and the check of every access to them.
namespace lw_emulator {

// Two patterns that are NaNs of every width, and a finite one, which `fmaxf` does not hide.
static uint16_t poison_pattern() {
    constexpr uint16_t patterns[] = {0xffff, 0x7ffd, 0x5a5b};
    return patterns[settings.order % 3];
}

static void poison(uintptr_t start, size_t bytes) {
    std::fill_n((uint16_t *)start, (bytes + 1) / 2, poison_pattern());
}

// Global memory. An allocation is aligned no better than CUDA promises, and far from the others.

constexpr size_t GLOBAL_LIMIT = size_t(8) << 30, GLOBAL_ALIGNMENT = 256, GLOBAL_GAP = 16 << 20;
static std::vector<Range> allocations;

static const Range *allocation_of(uintptr_t address, size_t bytes) {
    for (const Range &range : allocations)
        if (range.holds(address, bytes)) return &range;
    return nullptr;
}

static size_t allocated_bytes() {
    size_t total = 0;
    for (const Range &range : allocations) total += range.bytes;
    return total;
}

static void *allocate_global(size_t bytes) {
    if (bytes > GLOBAL_LIMIT - allocated_bytes()) return nullptr;
    const size_t mapped = bytes + 2 * GLOBAL_GAP;
    char *low = (char *)mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (low == MAP_FAILED) return nullptr;
    if (mprotect(low + GLOBAL_GAP, GLOBAL_ALIGNMENT + bytes + 1, PROT_READ | PROT_WRITE))
        return munmap(low, mapped), nullptr;
    allocations.push_back({(uintptr_t)low + GLOBAL_GAP + GLOBAL_ALIGNMENT, bytes});
    poison(allocations.back().start, bytes);
    return (void *)allocations.back().start;
}

static bool free_global(void *pointer) {
    const Range *range = allocation_of((uintptr_t)pointer, 1);
    if (!range || range->start != (uintptr_t)pointer) return false;
    munmap((char *)pointer - GLOBAL_ALIGNMENT - GLOBAL_GAP, range->bytes + 2 * GLOBAL_GAP);
    allocations.erase(allocations.begin() + (range - allocations.data()));
    return true;
}

// Shared memory: the dynamic part, then the static arrays, with gaps between them.

constexpr size_t ARENA_BYTES = 2 << 20, DYNAMIC_START = 64 << 10, STATIC_START = 512 << 10;
constexpr size_t SHARED_GAP = 4096, STATIC_LIMIT = 48 << 10;
enum Byte : uint8_t { unallocated, usable, in_flight };

struct SharedArray {
    const void *declaration;
    size_t offset, bytes;
};

alignas(1024) static char arena[ARENA_BYTES];
static Byte arena_state[ARENA_BYTES];
static std::vector<SharedArray> shared_arrays;

static void mark(uintptr_t address, size_t bytes, Byte state) {
    memset(arena_state + (address - (uintptr_t)arena), state, bytes);
}

static void refresh(const SharedArray &array) {
    poison((uintptr_t)arena + array.offset, array.bytes);
    mark((uintptr_t)arena + array.offset, array.bytes, usable);
}

static void lay_out_shared(size_t dynamic_bytes) {
    for (const SharedArray &array : shared_arrays)
        mark((uintptr_t)arena + array.offset, array.bytes, unallocated);
    shared_arrays.assign(1, {nullptr, DYNAMIC_START, dynamic_bytes});
}

void *dynamic_shared() { return arena + DYNAMIC_START; }

void *static_shared(const void *declaration, size_t bytes, size_t alignment, int line) {
    if (!running) return nullptr;
    size_t total = bytes, end = STATIC_START;
    for (const SharedArray &array : shared_arrays) {
        if (array.declaration == declaration) return arena + array.offset;
        total += array.bytes, end = std::max(end, array.offset + array.bytes);
    }
    // It gets only the alignment that it asked for, though whole words keep the banks as they are.
    const size_t offset = (end / SHARED_GAP + 2) * SHARED_GAP + std::max<size_t>(alignment, 4);
    if (total - running->dynamic_bytes > STATIC_LIMIT || total > settings.shared_limit ||
        offset + bytes >= ARENA_BYTES)
        fault(cudaErrorLaunchOutOfResources, LW_AT(line),
              "declares too much shared memory: %zu bytes, of which %zu are static", total,
              total - running->dynamic_bytes);
    shared_arrays.push_back({declaration, offset, bytes});
    refresh(shared_arrays.back());
    return arena + offset;
}

static bool is_shared(uintptr_t address) { return address - (uintptr_t)arena < ARENA_BYTES; }

size_t shared_address(const void *pointer, int line) {
    if (!is_shared((uintptr_t)pointer))
        fault(cudaErrorIllegalAddress, LW_AT(line),
              "takes the shared address of something that is not in shared memory");
    return (const char *)pointer - arena;
}

// Checks

static const char *verb(Access access) {
    return access == Access::store || access == Access::copy_to ? "writes" : "reads";
}

static void check_alignment(Location where, Access access, uintptr_t address, size_t alignment) {
    if (const size_t excess = address & (alignment - 1))
        fault(cudaErrorMisalignedAddress, where,
              "%s at a misaligned address: %zu bytes past a multiple of %zu", verb(access), excess,
              alignment);
}

static Location copy_in_flight_to(uintptr_t address) {
    for (const Thread &thread : threads)
        for (const Copy &copy : thread.copies)
            if (thread.state != Thread::absent && address - copy.to < copy.bytes) return copy.where;
    return {};
}

static void check_shared(Location where, Access access, uintptr_t address, size_t bytes) {
    for (uintptr_t byte = address; byte != address + bytes; byte++) {
        const Byte state = is_shared(byte) ? arena_state[byte - (uintptr_t)arena] : unallocated;
        if (state == unallocated)
            fault(cudaErrorIllegalAddress, where, "%s %zu bytes out of bounds in shared memory",
                  verb(access), bytes);
        if (state == in_flight)
            fault(cudaErrorLaunchFailure, where,
                  "%s shared memory while the cp.async to it from %s is in flight: "
                  "a wait, or the barrier after one, is missing",
                  verb(access), mention(copy_in_flight_to(byte)));
    }
}

[[noreturn]] static void refuse_global(Location where, Access access, uintptr_t address,
                                       size_t bytes) {
    for (const Range &range : allocations)
        if (Range{range.start - GLOBAL_GAP, range.bytes + 2 * GLOBAL_GAP}.holds(address, 1))
            fault(cudaErrorIllegalAddress, where,
                  "%s %zu bytes out of bounds: at offset %td of a global allocation of %zu bytes",
                  verb(access), bytes, ptrdiff_t(address - range.start), range.bytes);
    fault(cudaErrorIllegalAddress, where, "%s %zu bytes at %p, which is not device memory",
          verb(access), bytes, (void *)address);
}

static void check_global(Location where, Access access, uintptr_t address, size_t bytes) {
    if (!allocation_of(address, bytes)) refuse_global(where, access, address, bytes);
}

static void check_device(Location where, Access access, uintptr_t address, size_t bytes) {
    (is_shared(address) ? check_shared : check_global)(where, access, address, bytes);
}

// A load or store of `bytes`, which a GPU would make in one aligned piece if `is_single`.
__attribute__((noinline)) static void check_fully(Location where, Access access,
                                                  const void *pointer, size_t bytes,
                                                  bool is_single) {
    const uintptr_t address = (uintptr_t)pointer;
    if (!current) {
        if (allocation_of(address, 1))
            fault(cudaErrorIllegalAddress, where, "%s device memory", verb(access));
        return;
    }
    stop_if_interrupted();
    if (is_shared(address)) {
        check_shared(where, access, address, bytes);
    } else if (!allocation_of(address, bytes)) {
        if (kernel_arguments.holds(address, bytes) || is_in_program(pointer)) return;
        refuse_global(where, access, address, bytes);
    }
    if (!is_single) return;
    check_alignment(where, access, address, bytes);
    if (settings.counts)
        record(where, access, is_shared(address), bytes, {address, uint32_t(bytes)});
}

// Most accesses are to a thread's own stack, or are plainly right and are not being counted.
LW_INLINE static void check_access(Location where, Access access, const void *pointer, size_t bytes,
                                   bool is_single) {
    const uintptr_t address = (uintptr_t)pointer;
    if (current && current->stack.holds(address, bytes)) return;
    const bool is_plain = current && !settings.counts && !is_interrupted && !(address & (bytes - 1));
    if (!is_plain || !allocation_of(address, bytes))
        check_fully(where, access, pointer, bytes, is_single);
}

void copy_vector(void *to, const void *from, size_t bytes) {
    check_access(LW_CALLER, Access::load, from, bytes, true);
    check_access(LW_CALLER, Access::store, to, bytes, true);
    memmove(to, from, bytes);
}

static bool has_summed_floats_atomically;

void check_atomic(void *pointer, size_t bytes, bool depends_on_order, int line) {
    check_device(LW_AT(line), Access::store, (uintptr_t)pointer, bytes);
    check_alignment(LW_AT(line), Access::store, (uintptr_t)pointer, bytes);
    has_summed_floats_atomically |= depends_on_order;
}

// Kernels are compiled with -fsanitize=thread,bounds, which makes the compiler call these before
// each access. The sanitizers' own libraries are not linked.

#define LW_HOOK(name, access, bytes, is_single)                     \
    LW_EXPORT void __tsan_##name(void *pointer) {                   \
        check_access(LW_CALLER, access, pointer, bytes, is_single); \
    }
#define LW_HOOKS(bytes)                                        \
    LW_HOOK(read##bytes, Access::load, bytes, true)            \
    LW_HOOK(write##bytes, Access::store, bytes, true)          \
    LW_HOOK(unaligned_read##bytes, Access::load, bytes, false) \
    LW_HOOK(unaligned_write##bytes, Access::store, bytes, false)
LW_HOOKS(1)
LW_HOOKS(2)
LW_HOOKS(4)
LW_HOOKS(8)
LW_HOOKS(16)

LW_EXPORT void __tsan_read_range(void *pointer, size_t bytes) {
    check_access(LW_CALLER, Access::load, pointer, bytes, false);
}
LW_EXPORT void __tsan_write_range(void *pointer, size_t bytes) {
    check_access(LW_CALLER, Access::store, pointer, bytes, false);
}
LW_EXPORT void *__tsan_memmove(void *to, const void *from, size_t bytes) {
    check_access(LW_CALLER, Access::load, from, bytes, false);
    check_access(LW_CALLER, Access::store, to, bytes, false);
    return memmove(to, from, bytes);
}
LW_EXPORT void *__tsan_memcpy(void *to, const void *from, size_t bytes) {
    return __tsan_memmove(to, from, bytes);
}
LW_EXPORT void *__tsan_memset(void *to, int value, size_t bytes) {
    check_access(LW_CALLER, Access::store, to, bytes, false);
    return memset(to, value, bytes);
}
LW_EXPORT void __tsan_init() {}
LW_EXPORT void __tsan_func_entry(void *) {}
LW_EXPORT void __tsan_func_exit() {}

struct SourcePosition {
    const char *file;
    int line, column;
};
LW_EXPORT void __ubsan_handle_out_of_bounds(const SourcePosition *position, uintptr_t) {
    fault(cudaErrorIllegalAddress, LW_AT(position->line), "indexes an array out of bounds");
}

}  // namespace lw_emulator
