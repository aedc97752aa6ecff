// Stop emulated code at a fault or a signal, and remember why.
namespace lw_emulator {

struct Fault {
    int error;  // cudaSuccess if there is none
    int line;
    size_t code;
    char message[512];
    char culprit[256];
};
static Fault last_fault;
static cudaError_t pending_error;  // what the next synchronisation reports
static sigjmp_buf *escape;
static pthread_t guarded_thread;

constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGINT};
static struct sigaction outer_actions[NSIG];
static volatile sig_atomic_t is_interrupted;

[[noreturn]] __attribute__((cold, format(printf, 3, 4))) static void
fault(cudaError_t error, Location where, const char *format, ...) {
    last_fault = {error, where.line, code_offset(where.code), "", "the host's code"};
    pending_error = error;
    va_list values;
    va_start(values, format);
    vsnprintf(last_fault.message, sizeof last_fault.message, format, values);
    va_end(values);
    if (current)
        snprintf(last_fault.culprit, sizeof last_fault.culprit,
                 "thread %d of block (%u, %u, %u) of `%s`", int(current - threads),
                 current_block[0], current_block[1], current_block[2], running->name);
    if (escape) siglongjmp(*escape, 1);
    fprintf(stderr, "%s %s\n", last_fault.culprit, last_fault.message);
    abort();
}

// Another place in a fault's message, which Python turns into a line.
static const char *mention(Location where) {
    static char text[48];
    snprintf(text, sizeof text, "<%zu %d>", code_offset(where.code), where.line);
    return text;
}

static void stop_if_interrupted() {
    if (is_interrupted) fault(cudaErrorLaunchFailure, {}, "was interrupted");
}

static const void *interrupted_code(const void *context) {
#if defined(__x86_64__)
    return (void *)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
#else
    return (void *)((const ucontext_t *)context)->uc_mcontext.pc;
#endif
}

static void on_signal(int number, siginfo_t *, void *context) {
    const bool is_ours = pthread_equal(pthread_self(), guarded_thread);
    if (number == SIGINT) {
        is_interrupted = true;
        // A kernel can be left at any point. The runtime may hold a lock, so it stops by itself.
        if (!is_ours)
            pthread_kill(guarded_thread, SIGINT);
        else if (running && is_in_program(interrupted_code(context)))
            stop_if_interrupted();
    } else if (!is_ours) {
        sigaction(number, &outer_actions[number], nullptr);  // Not ours: it recurs on return.
    } else {
        const char *what = number == SIGFPE ? "divides an integer by zero"
                           : number == SIGSEGV || number == SIGBUS
                               ? "touches an invalid address, or overflows its stack"
                               : "traps";
        fault(cudaErrorLaunchFailure, {}, "%s", what);
    }
}

// Run `work` until it returns or faults. Calls may nest.
template <class Work> static void guarded(Work work) {
    static char signal_stack[1 << 17];
    sigjmp_buf here, *const outer = escape;
    stack_t outer_stack;
    if (!outer) {
        guarded_thread = pthread_self();
        stack_t stack = {};
        stack.ss_sp = signal_stack, stack.ss_size = sizeof signal_stack;
        sigaltstack(&stack, &outer_stack);
        struct sigaction action = {};
        action.sa_sigaction = on_signal, action.sa_flags = SA_ONSTACK | SA_SIGINFO;
        for (int number : SIGNALS) sigaction(number, &action, &outer_actions[number]);
    }
    if (!sigsetjmp(here, true)) {
        escape = &here;
        work();
    }
    escape = outer;
    if (!outer) {
        for (int number : SIGNALS) sigaction(number, &outer_actions[number], nullptr);
        sigaltstack(&outer_stack, nullptr);
        if (is_interrupted) is_interrupted = false, raise(SIGINT);
    }
}

void trap(int line) { fault(cudaErrorLaunchFailure, LW_AT(line), "traps"); }

}  // namespace lw_emulator
