// What translated CUDA calls in the emulator's runtime. A `line` is one of the CUDA source.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Without inlining, an access would be attributed to these headers and not to the kernel.
#define LW_INLINE inline __attribute__((always_inline))
#define LW_PURE __attribute__((const))
#define LW_HERE int line = __builtin_LINE()

#pragma GCC visibility push(default)
namespace lw_emulator {

enum class Type : uint8_t { f16, bf16, tf32, f32, s8, u8, s32 };

template <class To, class From> LW_INLINE To bit_cast(From value) {
    static_assert(sizeof(To) == sizeof(From), "this operand has the wrong size");
    To result;
    __builtin_memcpy((void *)&result, (const void *)&value, sizeof result);
    return result;
}

LW_PURE float widen(Type, uint16_t bits);
LW_PURE uint16_t narrow(Type, double value);
LW_PURE uint32_t round_to_tf32(uint32_t bits);

// Launches

enum Coordinates { thread_index, block_index, block_extent, grid_extent };
LW_PURE unsigned coordinate(Coordinates, int axis);

struct Launch {
    const void *kernel;
    const char *name;
    int line;
    unsigned grid[3], block[3];
    size_t dynamic_bytes;
    const void *stream;
};
void launch(const Launch &, void (*run)(const void *), const void *arguments, size_t bytes);

// Memory

void *static_shared(const void *declaration, size_t bytes, size_t alignment, int line);
LW_PURE void *dynamic_shared();
size_t shared_address(const void *, int line);
void copy_vector(void *to, const void *from, size_t bytes);
void check_atomic(void *, size_t bytes, bool depends_on_order, int line);

// Collectives

enum class Shuffle { index, up, down, butterfly };
void sync_block(int line);
void sync_warp(uint32_t mask, int line);
uint64_t shuffle(Shuffle, uint32_t mask, uint64_t value, int operand, int width, int line);
[[noreturn]] void trap(int line);

// PTX

// Four 32-bit registers, in a form that is passed and returned in the host's registers.
struct Registers {
    uint64_t low, high;
};
LW_INLINE Registers pack(uint32_t a, uint32_t b = 0, uint32_t c = 0, uint32_t d = 0) {
    return {a | uint64_t(b) << 32, c | uint64_t(d) << 32};
}
LW_INLINE uint32_t unpack(Registers r, int i) { return (i < 2 ? r.low : r.high) >> i % 2 * 32; }

struct Mma {
    int line, m, k;
    Type a, b, sums;
    bool saturates;
};
Registers mma(const Mma *, Registers a, uint64_t b, Registers c);
Registers ldmatrix(int matrices, bool transposes, uint64_t address, int line);
void copy_async(uint64_t to, uint64_t from, uint32_t bytes, uint32_t source_bytes, int line);
void commit_copies();
void wait_for_copies(uint64_t groups_left);

template <char constraint> struct Operand;
template <> struct Operand<'h'> { using Bits = uint16_t; };
template <> struct Operand<'r'> { using Bits = uint32_t; };
template <> struct Operand<'f'> { using Bits = uint32_t; };
template <> struct Operand<'l'> { using Bits = uint64_t; };

template <char constraint, class T> LW_INLINE uint64_t read_operand(T value) {
    return bit_cast<typename Operand<constraint>::Bits>(value);
}
template <char constraint, class T> LW_INLINE void write_operand(T &place, uint64_t bits) {
    place = bit_cast<T>(typename Operand<constraint>::Bits(bits));
}

// WMMA

enum class Role : uint8_t { a, b, sums };
struct Fragment {
    void *elements;
    int count;  // for each lane
    Role role;
    Type type;
    int rows, columns;
};
struct Tile {
    const void *origin;
    size_t pitch;  // in elements
    bool is_row_major;
};
void wmma_load(Fragment, Tile, int line);
void wmma_store(Fragment, Tile, int line);
void wmma_multiply(Fragment d, Fragment a, Fragment b, Fragment c, bool saturates, int line);

}  // namespace lw_emulator
#pragma GCC visibility pop
