// A stack for each CUDA thread, and the switch between stacks. `swapcontext` makes a system call.

// Push the registers that a call preserves, save the stack pointer, and undo that on another.
extern "C" void lw_switch_stacks(void **save, void *resume) asm("lw_switch_stacks");

#if defined(__x86_64__)
asm(R"(
    .text
    .p2align 4
lw_switch_stacks:
    push %rbp
    push %rbx
    push %r12
    push %r13
    push %r14
    push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15
    pop %r14
    pop %r13
    pop %r12
    pop %rbx
    pop %rbp
    pop %rax
    jmp *%rax
)");
constexpr int FRAME_WORDS = 8, RETURN_WORD = 6;  // The last word aligns the stack as a call would.
#elif defined(__aarch64__)
asm(R"(
    .text
    .p2align 4
lw_switch_stacks:
    sub sp, sp, #160
    stp x19, x20, [sp, #0]
    stp x21, x22, [sp, #16]
    stp x23, x24, [sp, #32]
    stp x25, x26, [sp, #48]
    stp x27, x28, [sp, #64]
    stp x29, x30, [sp, #80]
    stp d8, d9, [sp, #96]
    stp d10, d11, [sp, #112]
    stp d12, d13, [sp, #128]
    stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #0]
    ldp x21, x22, [sp, #16]
    ldp x23, x24, [sp, #32]
    ldp x25, x26, [sp, #48]
    ldp x27, x28, [sp, #64]
    ldp x29, x30, [sp, #80]
    ldp d8, d9, [sp, #96]
    ldp d10, d11, [sp, #112]
    ldp d12, d13, [sp, #128]
    ldp d14, d15, [sp, #144]
    add sp, sp, #160
    ret
)");
constexpr int FRAME_WORDS = 20, RETURN_WORD = 11;
#else
#error "the CUDA emulator runs on x86-64 and aarch64"
#endif

namespace lw_emulator {

// A GPU gives a thread up to 512 KiB of local memory.
constexpr size_t STACK_BYTES = 640 << 10, STACK_GUARD_BYTES = 128 << 10;

static bool ensure_stack(Thread &thread) {
    if (thread.stack.start) return true;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *low = (char *)mmap(nullptr, STACK_GUARD_BYTES + STACK_BYTES, PROT_NONE, flags, -1, 0);
    if (low == MAP_FAILED || mprotect(low + STACK_GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE))
        return false;
    // Stacks that all began at one offset in a page would compete for a few sets of the cache.
    const size_t stagger = (&thread - threads) % WARP * 1152;
    thread.stack = {(uintptr_t)low + STACK_GUARD_BYTES, STACK_BYTES - stagger};
    return true;
}

// Make the next switch to `thread` call `entry`, which must not return.
static void begin_at(Thread &thread, void (*entry)()) {
    void **frame = (void **)(thread.stack.start + thread.stack.bytes) - FRAME_WORDS;
    std::fill_n(frame, FRAME_WORDS, nullptr);
    frame[RETURN_WORD] = (void *)entry;
    thread.stack_pointer = frame;
}

}  // namespace lw_emulator
