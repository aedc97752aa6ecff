/* Call the functions of `lw_entry_functions` on buffers that lie between pages that fault.
 *
 *     program CALLS RESULTS
 *
 * Both files are 64-bit words, and bytes where a word has counted them. A call is its function,
 * its placement and its number of arguments. An argument is -1 and a number, or else a count of
 * bytes, how far before them the pointer points, its alignment, and the bytes. A result is the
 * status, then for each buffer its bytes, and whether the memory around them is as it was.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { LW_AT_END, LW_AT_START, LW_MISALIGNED };
enum { LW_GUARD = 1 << 24, LW_FILL = 0xa5, LW_BROKEN = 99 };

struct lw_arena {
    char *pages, *data;
    int64_t size, length;
};

static void lw_require(int holds, const char *what) {
    if (holds) return;
    perror(what);
    exit(LW_BROKEN);
}

static int64_t lw_read_word(FILE *file) {
    int64_t word;
    lw_require(fread(&word, sizeof word, 1, file) == 1, "reading a call");
    return word;
}

static void lw_write_word(FILE *file, int64_t word) {
    lw_require(fwrite(&word, sizeof word, 1, file) == 1, "writing a result");
}

static void lw_reserve(struct lw_arena *arena, int64_t size) {
    if (size <= arena->size) return;
    arena->size = (size + LW_PAGE - 1) / LW_PAGE * LW_PAGE;
    char *all = mmap(0, arena->size + 2 * LW_GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    lw_require(all != MAP_FAILED, "mmap");
    arena->pages = all + LW_GUARD;
    lw_require(!mprotect(arena->pages, arena->size, PROT_READ | PROT_WRITE), "mprotect");
    memset(arena->pages, LW_FILL, arena->size);
}

/* Read a buffer into the arena, and return the pointer to pass. */
static int64_t lw_place(struct lw_arena *arena, FILE *calls, int64_t placement) {
    const int64_t lead = lw_read_word(calls), alignment = lw_read_word(calls);
    lw_reserve(arena, arena->length + 2 * alignment);
    int64_t start = arena->size - arena->length;
    if (placement == LW_AT_END) start -= (start - lead) & (alignment - 1);
    else start = (lead & (alignment - 1)) + (placement == LW_MISALIGNED ? alignment : 0);
    arena->data = arena->pages + start;
    lw_require(fread(arena->data, 1, arena->length, calls) == (size_t)arena->length, "reading");
    return (intptr_t)arena->data - lead;
}

static void lw_report(struct lw_arena *arena, FILE *results) {
    fwrite(arena->data, 1, arena->length, results);
    memset(arena->data, LW_FILL, arena->length);
    /* Volatile, since an emulator is far slower at the vector loop that this would become. */
    const volatile uint64_t *words = (const void *)arena->pages;
    uint64_t changes = 0;
    for (int64_t k = 0; k < arena->size / 8; k++) changes |= words[k] ^ UINT64_MAX / 255 * LW_FILL;
    lw_write_word(results, !changes);
    if (changes) memset(arena->pages, LW_FILL, arena->size);
}

int main(int argc, char **argv) {
    static struct lw_arena arenas[LW_MOST_WORDS];
    static int64_t words[LW_MOST_WORDS];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    lw_require(argc == 3, "usage");
    FILE *calls = fopen(argv[1], "rb"), *results = fopen(argv[2], "wb");
    lw_require(calls && results, "fopen");
    for (int64_t function; fread(&function, sizeof function, 1, calls);) {
        const int64_t placement = lw_read_word(calls), count = lw_read_word(calls);
        struct lw_arena *next = arenas;
        for (int64_t k = 0; k < count; k++) {
            next->length = lw_read_word(calls);
            words[k] = next->length < 0 ? lw_read_word(calls) : lw_place(next++, calls, placement);
        }
        lw_write_word(results, lw_entry_functions[function](words));
        for (struct lw_arena *used = arenas; used < next; used++) lw_report(used, results);
        lw_require(!fflush(results), "writing a result");
    }
    return 0;
}
