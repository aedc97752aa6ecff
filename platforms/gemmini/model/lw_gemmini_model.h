/* The state of the model, and what each command does to it. `gemmini.h` includes this. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Weak, so that all the files of a program share one Gemmini. */
#define LW_SHARED __attribute__((weak))
#define LW_IS_ACCUMULATOR 0x80000000u
#define LW_ADDS 0x40000000u
#define LW_IS_RAW 0x20000000u

enum { LW_QUEUE = 4096, LW_MAX_BYTES = 64, LW_MAX_ARRAYS = 64 };
enum lw_op {
    LW_CONFIG_LD, LW_CONFIG_ST, LW_CONFIG_EX, LW_MVIN, LW_MVOUT,
    LW_PRELOAD, LW_COMPUTE, LW_COMPUTE_AGAIN, LW_FENCE, LW_OPS
};

struct lw_tile { uint32_t address; int64_t cols, rows; };
struct lw_load { bool is_set, shrunk; int64_t stride, block_stride; float scale; };
struct lw_store { bool is_set; int act; int64_t stride; float scale; };
struct lw_execute { bool is_set, is_ws, transposes_a, transposes_b; int64_t a_stride; };
struct lw_held_row { char *host; size_t size; char bytes[LW_MAX_BYTES]; };
typedef acc_t lw_matrix[DIM][DIM];

struct lw_command {
    enum lw_op op;
    int line, unit;
    uintptr_t host;
    struct lw_tile first, second;
    union { struct lw_load load; struct lw_store store; struct lw_execute execute; };
};

struct lw_gemmini_report {
    int64_t issued[LW_OPS], elements_loaded, bytes_loaded, bytes_stored, fault_line;
    char fault[256];
};

LW_SHARED struct lw_gemmini {
    struct lw_gemmini_report report;
    bool keeps_faults; /* if not, a fault ends the program */
    int line, queued, arrays;
    struct { uintptr_t start, end; } array[LW_MAX_ARRAYS];
    struct lw_command queue[LW_QUEUE], preload;
    struct lw_load load[3];
    struct lw_store store;
    struct lw_execute execute;
    struct lw_held_row *held;
    size_t held_count, held_capacity;
    lw_matrix latched;
    elem_t scratchpad[BANK_NUM * BANK_ROWS][DIM];
    acc_t accumulator[ACC_ROWS][DIM];
} lw_gemmini;

/* Returns `holds`. After a fault, no more commands run. */
__attribute__((format(printf, 2, 3))) static bool lw_require(bool holds, const char *why, ...) {
    struct lw_gemmini_report *report = &lw_gemmini.report;
    if (holds || report->fault[0]) return holds;
    va_list values;
    va_start(values, why);
    vsnprintf(report->fault, sizeof report->fault, why, values);
    va_end(values);
    report->fault_line = lw_gemmini.line;
    if (!lw_gemmini.keeps_faults) {
        fprintf(stderr, "gemmini model, line %d: %s\n", lw_gemmini.line, report->fault);
        abort();
    }
    return false;
}

static int64_t lw_row(uint32_t address) {
    return address & LW_IS_ACCUMULATOR ? address & (LW_IS_RAW - 1) : address;
}

static bool lw_fits(struct lw_tile tile, int64_t max_cols, int64_t row_step, int64_t block_step) {
    bool is_acc = tile.address & LW_IS_ACCUMULATOR;
    int capacity = is_acc ? ACC_ROWS : BANK_NUM * BANK_ROWS;
    if (!lw_require(tile.rows >= 1 && tile.rows <= DIM && tile.cols >= 1 && tile.cols <= max_cols,
                    "an operand has %lld rows of %lld, but may have 1 to %d of 1 to %lld",
                    (long long)tile.rows, (long long)tile.cols, DIM, (long long)max_cols))
        return false;
    int64_t last = lw_row(tile.address) + (tile.rows - 1) * row_step;
    last += (tile.cols - 1) / DIM * block_step;
    return lw_require(row_step >= 0 && block_step >= 0 && last < capacity,
                      "row %lld is outside the %s, which has %d", (long long)last,
                      is_acc ? "accumulator" : "scratchpad", capacity);
}

/* The model knows the arguments of a call, but not the kernel's own buffers. */
static bool lw_stays_in_array(uintptr_t host, int64_t stride, int64_t rows, int64_t bytes) {
    uintptr_t other = host + (uintptr_t)((rows - 1) * stride);
    uintptr_t start = stride < 0 ? other : host, end = (stride < 0 ? host : other) + bytes;
    bool starts_in_one = false;
    for (int k = 0; k < lw_gemmini.arrays; k++) {
        if (start >= lw_gemmini.array[k].start && end <= lw_gemmini.array[k].end) return true;
        starts_in_one |= host >= lw_gemmini.array[k].start && host < lw_gemmini.array[k].end;
    }
    return lw_require(!starts_in_one, "a move starts within an argument and runs out of it");
}

static elem_t lw_quantize(acc_t value, float scale) {
    float rounded = nearbyintf((float)value * scale);
    return isnan(rounded) ? 0 : rounded < -128 ? -128 : rounded > 127 ? 127 : (elem_t)rounded;
}

static void lw_accumulate(uint32_t address, int64_t row, int64_t col, acc_t value) {
    acc_t *sum = &lw_gemmini.accumulator[lw_row(address) + row][col];
    *sum = address & LW_ADDS ? (acc_t)((uint32_t)*sum + (uint32_t)value) : value;
}

static void lw_mvin(const struct lw_command *command) {
    struct lw_tile tile = command->first;
    struct lw_load unit = lw_gemmini.load[command->unit];
    if (!unit.is_set) {
        if (!lw_require(!command->host || tile.rows == 1, "load unit %d has no stride yet",
                        command->unit))
            return;
        unit = (struct lw_load){.block_stride = DIM, .scale = 1};
    }
    bool is_acc = tile.address & LW_IS_ACCUMULATOR;
    int64_t width = is_acc && !unit.shrunk ? sizeof(acc_t) : sizeof(elem_t);
    if (!lw_fits(tile, LW_MAX_BYTES / width, 1, unit.block_stride)) return;
    if (command->host) {
        if (!lw_stays_in_array(command->host, unit.stride, tile.rows, tile.cols * width)) return;
        int64_t elements = tile.cols * (unit.stride ? tile.rows : 1);
        lw_gemmini.report.elements_loaded += elements;
        lw_gemmini.report.bytes_loaded += elements * width;
    }
    for (int64_t r = 0; r < tile.rows; r++) {
        const elem_t *host = (const elem_t *)(command->host + (uintptr_t)(r * unit.stride));
        for (int64_t c = 0; c < tile.cols; c++) {
            acc_t value = 0;
            if (command->host && width > 1) memcpy(&value, host + c * width, sizeof value);
            else if (command->host) value = lw_quantize(host[c], unit.scale);
            int64_t row = r + c / DIM * unit.block_stride;
            if (is_acc) lw_accumulate(tile.address, row, c % DIM, value);
            else lw_gemmini.scratchpad[tile.address + row][c % DIM] = (elem_t)value;
        }
    }
}

static struct lw_held_row *lw_hold_row(void) {
    if (lw_gemmini.held_count == lw_gemmini.held_capacity) {
        size_t capacity = 2 * lw_gemmini.held_capacity + 1024;
        void *grown = realloc(lw_gemmini.held, capacity * sizeof *lw_gemmini.held);
        if (!lw_require(grown, "the host has no memory for the stores that await a fence"))
            return NULL;
        lw_gemmini.held = grown;
        lw_gemmini.held_capacity = capacity;
    }
    return &lw_gemmini.held[lw_gemmini.held_count++];
}

static void lw_mvout(const struct lw_command *command) {
    struct lw_tile tile = command->first;
    struct lw_store unit = lw_gemmini.store;
    bool is_acc = tile.address & LW_IS_ACCUMULATOR, is_raw = is_acc && tile.address & LW_IS_RAW;
    int64_t width = is_raw ? sizeof(acc_t) : sizeof(elem_t);
    if (!lw_require(unit.is_set, "a store comes before any `config_st`") ||
        !lw_require(tile.rows == 1 || unit.stride == (uint32_t)unit.stride,
                    "a store's stride has 32 unsigned bits, which cannot hold %lld",
                    (long long)unit.stride) ||
        !lw_require(command->host, "a store goes to a null address") ||
        !lw_fits(tile, LW_MAX_BYTES / width, 1, DIM) ||
        !lw_stays_in_array(command->host, unit.stride, tile.rows, tile.cols * width))
        return;
    lw_gemmini.report.bytes_stored += tile.rows * tile.cols * width;
    struct lw_held_row *held;
    for (int64_t r = 0; r < tile.rows && (held = lw_hold_row()); r++) {
        held->host = (char *)(command->host + (uintptr_t)(r * unit.stride));
        held->size = (size_t)(tile.cols * width);
        for (int64_t c = 0; c < tile.cols; c++) {
            int64_t row = lw_row(tile.address) + r + c / DIM * DIM;
            if (is_raw) {
                memcpy(held->bytes + c * width, &lw_gemmini.accumulator[row][c], sizeof(acc_t));
            } else if (is_acc) {
                elem_t value = lw_quantize(lw_gemmini.accumulator[row][c % DIM], unit.scale);
                held->bytes[c] = (char)(unit.act == RELU && value < 0 ? 0 : value);
            } else {
                held->bytes[c] = (char)lw_gemmini.scratchpad[row][c % DIM];
            }
        }
    }
}

/* An operand is zero beyond its size, and all zero at `GARBAGE_ADDR`. */
static void lw_operand(lw_matrix to, struct lw_tile tile, int64_t step, bool transposes) {
    memset(to, 0, sizeof(lw_matrix));
    struct lw_tile stored = {tile.address, transposes ? tile.rows : tile.cols,
                             transposes ? tile.cols : tile.rows};
    if (tile.address == GARBAGE_ADDR ||
        !lw_require(!(tile.address & LW_IS_ACCUMULATOR), "the array reads only the scratchpad") ||
        !lw_fits(stored, DIM, step, 0))
        return;
    for (int64_t r = 0; r < stored.rows; r++) {
        const elem_t *row = lw_gemmini.scratchpad[tile.address + r * step];
        for (int64_t c = 0; c < stored.cols; c++) *(transposes ? &to[c][r] : &to[r][c]) = row[c];
    }
}

static void lw_compute(const struct lw_command *command) {
    struct lw_execute unit = lw_gemmini.execute;
    struct lw_tile preloaded = lw_gemmini.preload.first, result = lw_gemmini.preload.second;
    if (!lw_require(unit.is_set, "a compute comes before any `config_ex`") ||
        !lw_require(lw_gemmini.preload.op == LW_PRELOAD, "a compute has no preload of its own") ||
        !lw_require(!(unit.is_ws && unit.transposes_a && unit.transposes_b),
                    "the weight-stationary dataflow cannot transpose both operands"))
        return;
    lw_gemmini.preload.op = LW_COMPUTE;
    lw_matrix a, streamed;
    if (command->op == LW_COMPUTE)
        lw_operand(lw_gemmini.latched, preloaded, 1, unit.is_ws && unit.transposes_b);
    lw_operand(a, command->first, unit.a_stride, unit.transposes_a);
    lw_operand(streamed, command->second, 1, !unit.is_ws && unit.transposes_b);
    acc_t(*restrict b)[DIM] = unit.is_ws ? lw_gemmini.latched : streamed;
    acc_t(*restrict sums)[DIM] = unit.is_ws ? streamed : lw_gemmini.latched;
    for (int i = 0; i < DIM; i++)
        for (int k = 0; k < DIM; k++)
            for (int j = 0; j < DIM; j++)
                sums[i][j] = (acc_t)((uint32_t)sums[i][j] + (uint32_t)(a[i][k] * b[k][j]));
    if (result.address == GARBAGE_ADDR ||
        !lw_require(result.address & LW_IS_ACCUMULATOR, "results go to the accumulator only") ||
        !lw_fits(result, DIM, 1, 0))
        return;
    for (int64_t r = 0; r < result.rows; r++)
        for (int64_t c = 0; c < result.cols; c++) lw_accumulate(result.address, r, c, sums[r][c]);
}

static void lw_drain(void) {
    for (int k = 0; k < lw_gemmini.queued && !lw_gemmini.report.fault[0]; k++) {
        const struct lw_command *command = &lw_gemmini.queue[k];
        lw_gemmini.line = command->line;
        switch (command->op) {
        case LW_CONFIG_LD:
            if (lw_require(command->unit >= 0 && command->unit < 3, "there are 3 load units"))
                lw_gemmini.load[command->unit] = command->load;
            break;
        case LW_CONFIG_ST: lw_gemmini.store = command->store; break;
        case LW_CONFIG_EX: lw_gemmini.execute = command->execute; break;
        case LW_MVIN: lw_mvin(command); break;
        case LW_MVOUT: lw_mvout(command); break;
        case LW_PRELOAD: lw_gemmini.preload = *command; break;
        default: lw_compute(command);
        }
    }
    lw_gemmini.queued = 0;
}

LW_SHARED void lw_gemmini_issue(struct lw_command command) {
    lw_gemmini.report.issued[command.op]++;
    lw_gemmini.queue[lw_gemmini.queued++] = command;
    if (lw_gemmini.queued == LW_QUEUE) lw_drain();
}

LW_SHARED void lw_gemmini_fence(void) {
    lw_gemmini.report.issued[LW_FENCE]++;
    lw_drain();
    for (size_t k = 0; k < lw_gemmini.held_count && !lw_gemmini.report.fault[0]; k++)
        memcpy(lw_gemmini.held[k].host, lw_gemmini.held[k].bytes, lw_gemmini.held[k].size);
    free(lw_gemmini.held);
    lw_gemmini.held = NULL;
    lw_gemmini.held_count = lw_gemmini.held_capacity = 0;
}
