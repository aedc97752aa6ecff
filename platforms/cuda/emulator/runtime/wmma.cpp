// WMMA. CUDA does not say which lane holds which element, so each order of threads has another map.
namespace lw_emulator {

// Visit each element of each lane's `fragment(lane)`, with its row and column.
template <class Get, class Visit> static void for_elements(Get fragment, Visit visit) {
    const Fragment f = fragment(0);
    const unsigned variant = 3 * settings.order + int(f.role), bytes = bits_of(f.type) / 8;
    const unsigned column_bits = __builtin_ctz(f.columns), last = f.rows * f.columns - 1;
    for (int lane = 0; lane < WARP; lane++) {
        char *const elements = (char *)fragment(lane).elements;
        for (int i = 0; i < f.count; i++) {
            // An odd factor permutes the numbers below a power of two.
            const unsigned n = ((i * WARP + lane) * (2 * variant + 37) + 11 * variant + 5) & last;
            visit(elements + i * bytes, n >> column_bits, n & (f.columns - 1));
        }
    }
}

struct Transfer {
    Fragment fragment;
    Tile tile;
    Access access;
};

LW_INLINE static void copy_element(void *to, const void *from, size_t bytes) {
    bytes == 4 ? memcpy(to, from, 4) : bytes == 2 ? memcpy(to, from, 2) : memcpy(to, from, 1);
}

static void run_transfer(Thread *warp, uint32_t) {
    const Transfer first = operands_of<Transfer>(warp[0]);
    const Fragment &f = first.fragment;
    const Tile &tile = first.tile;
    const Location where = warp[0].meeting.where;
    for (int lane = 0; lane < WARP; lane++) {
        const Tile &own = operands_of<Transfer>(warp[lane]).tile;
        if (own.origin != tile.origin || own.pitch != tile.pitch ||
            own.is_row_major != tile.is_row_major)
            fault(cudaErrorLaunchFailure, where, "gives %s other arguments than lane %d does",
                  warp[0].meeting.name, lane);
    }
    const size_t bytes = bits_of(f.type) / 8, pitch = tile.pitch * bytes;
    const uintptr_t origin = (uintptr_t)tile.origin;
    check_alignment(where, first.access, origin, 32);
    if (pitch % 16)
        fault(cudaErrorMisalignedAddress, where,
              "gives %s a misaligned pitch: %zu bytes is not a multiple of 16",
              warp[0].meeting.name, pitch);
    const int runs = tile.is_row_major ? f.rows : f.columns, length = f.rows * f.columns / runs;
    for (int run = 0; run < runs; run++)
        check_device(where, first.access, origin + run * pitch, length * bytes);
    const auto fragment = [&](int lane) { return operands_of<Transfer>(warp[lane]).fragment; };
    for_elements(fragment, [&](char *element, size_t row, size_t column) {
        if (!tile.is_row_major) std::swap(row, column);
        char *stored = (char *)origin + row * pitch + column * bytes;
        first.access == Access::load ? copy_element(element, stored, bytes)
                                     : copy_element(stored, element, bytes);
    });
}

void wmma_load(Fragment fragment, Tile tile, int line) {
    Transfer transfer{fragment, tile, Access::load};
    meet({"load_matrix_sync", LW_AT(line), ALL_LANES, true, run_transfer, &transfer});
}

void wmma_store(Fragment fragment, Tile tile, int line) {
    Transfer transfer{fragment, tile, Access::store};
    meet({"store_matrix_sync", LW_AT(line), ALL_LANES, true, run_transfer, &transfer});
}

struct Product {
    Fragment d, a, b, c;
    bool saturates;
};

static void run_product(Thread *warp, uint32_t) {
    const Product first = operands_of<Product>(warp[0]);
    const auto each = [&](Fragment Product::*which) {
        return [=](int lane) { return operands_of<Product>(warp[lane]).*which; };
    };
    const auto gather = [&](Fragment Product::*which, Matrix &matrix) {
        for_type((first.*which).type, [&](auto type) {
            for_elements(each(which), [&](char *element, int row, int column) {
                uint32_t bits = 0;
                copy_element(&bits, element, bits_of(type) / 8);
                matrix.at[row][column] = decode(type, bits);
            });
        });
    };
    Matrix a, b, sums;
    gather(&Product::a, a), gather(&Product::b, b), gather(&Product::c, sums);
    multiply_into(sums, a, b, first.d.rows, first.d.columns, first.a.columns);
    for_elements(each(&Product::d), [&](char *element, int row, int column) {
        const uint32_t bits = encode_sum(first.d.type, sums.at[row][column], first.saturates);
        copy_element(element, &bits, bits_of(first.d.type) / 8);
    });
}

void wmma_multiply(Fragment d, Fragment a, Fragment b, Fragment c, bool saturates, int line) {
    Product product{d, a, b, c, saturates};
    meet({"mma_sync", LW_AT(line), ALL_LANES, true, run_product, &product});
}

}  // namespace lw_emulator
