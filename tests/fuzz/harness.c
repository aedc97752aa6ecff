/* Runs the calls on standard input. Each buffer is an allocation of exactly its size.

   A call is: the kernel's number; the count of its words, and the words; the count of its
   buffers, and for each its word's position, its size and its bytes; then the config fields.
   The answer is the status, the bytes of each buffer, and the fields. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct fields {
    double gain;
    int64_t count, on, step;
};

extern int (*const fuzz_kernels[])(const int64_t *);
void fuzz_set_fields(const struct fields *);
void fuzz_get_fields(struct fields *);

static void receive(void *place, size_t size) {
    if (size && fread(place, size, 1, stdin) != 1) exit(0);
}

static int64_t number(void) {
    int64_t value;
    receive(&value, sizeof value);
    return value;
}

int main(void) {
    for (;;) {
        int64_t kernel = number(), words[128], sizes[32];
        void *buffers[32];
        struct fields fields;
        receive(words, (size_t)number() * sizeof *words);
        int64_t count = number();
        for (int64_t k = 0; k < count; k++) {
            int64_t position = number();
            sizes[k] = number();
            buffers[k] = malloc((size_t)sizes[k]);
            receive(buffers[k], (size_t)sizes[k]);
            words[position] = (int64_t)(intptr_t)buffers[k];
        }
        receive(&fields, sizeof fields);
        fuzz_set_fields(&fields);
        int64_t status = fuzz_kernels[kernel](words);
        fuzz_get_fields(&fields);
        fwrite(&status, sizeof status, 1, stdout);
        for (int64_t k = 0; k < count; k++) {
            fwrite(buffers[k], (size_t)sizes[k], 1, stdout);
            free(buffers[k]);
        }
        fwrite(&fields, sizeof fields, 1, stdout);
        fflush(stdout);
    }
}
