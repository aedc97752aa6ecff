// mma.sync, ldmatrix and cp.async. The lane maps follow the PTX ISA, and on purpose share nothing
// with the platform's instructions, where the same mistake would cancel out.
namespace lw_emulator {

struct MmaOperands {
    const Mma *form;
    Registers a, b, c;
};

// The ISA's "groupID" and "threadID_in_group".
static int group_of(int lane) { return lane >> 2; }
static int place_in_group(int lane) { return lane % 4; }

// Every fragment is made of 8-row panels, one register of each lane to a panel. A group of four
// lanes holds a row of the panel, and a register holds neighbours in it, low bits first.
template <Type type, class Visit> LW_INLINE static void for_panel(Visit visit) {
    constexpr int bits = bits_of(type), packed = 32 / bits;
    for (int lane = 0; lane < WARP; lane++)
#pragma GCC unroll 4
        for (int i = 0; i < packed; i++)
            visit(lane, i * bits, group_of(lane), place_in_group(lane) * packed + i);
}

// Sums lie two to a lane in each panel whatever their width, so 32-bit ones take two registers.
template <Type type, class Visit> LW_INLINE static void for_sums(int rows, Visit visit) {
    for (int lane = 0; lane < WARP; lane++)
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            if (i < rows / 4)
                visit(lane, i * bits_of(type), group_of(lane) + (i < 2 ? 0 : 8),
                      place_in_group(lane) * 2 + i % 2);
}

static void run_mma(Thread *warp, uint32_t) {
    const Mma form = *operands_of<MmaOperands>(warp[0]).form;
    const auto of = [&](int lane) -> auto & { return operands_of<MmaOperands>(warp[lane]); };
    const int panel_depth = 4 * 32 / bits_of(form.a);
    Matrix a, b, sums;
    // The registers of A go down the rows first, then along k.
    for_type(form.a, [&](auto type) {
        for (int k = 0, r = 0; k < form.k; k += panel_depth)
            for (int top = 0; top < form.m; top += 8, r++)
                for_panel<decltype(type)::value>([&](int lane, int shift, int row, int column) {
                    a.at[top + row][k + column] = decode(type, unpack(of(lane).a, r) >> shift);
                });
    });
    // Those of B hold it transposed.
    for_type(form.b, [&](auto type) {
        for (int k = 0, r = 0; k < form.k; k += panel_depth, r++)
            for_panel<decltype(type)::value>([&](int lane, int shift, int row, int column) {
                b.at[k + column][row] = decode(type, unpack(of(lane).b, r) >> shift);
            });
    });
    for_type(form.sums, [&](auto type) {
        for_sums<decltype(type)::value>(form.m, [&](int lane, int bit, int row, int column) {
            sums.at[row][column] = decode(type, unpack(of(lane).c, bit / 32) >> bit % 32);
        });
        multiply_into(sums, a, b, form.m, 8, form.k);
        for (int lane = 0; lane < WARP; lane++) of(lane).c = {};
        for_sums<decltype(type)::value>(form.m, [&](int lane, int bit, int row, int column) {
            const uint64_t bits = encode_sum(type, sums.at[row][column], form.saturates);
            (bit < 64 ? of(lane).c.low : of(lane).c.high) |= bits << bit % 64;
        });
    });
}

Registers mma(const Mma *form, Registers a, uint64_t b, Registers c) {
    MmaOperands operands{form, a, {b, 0}, c};
    meet({"mma.sync", LW_AT(form->line), ALL_LANES, true, run_mma, &operands});
    return operands.c;
}

static uintptr_t from_shared_address(uint64_t address) { return (uintptr_t)arena + uint32_t(address); }

struct MatrixLoad {
    int matrices;
    bool transposes;
    const uint16_t *row;
    uint32_t loaded[4];
};

static void run_ldmatrix(Thread *warp, uint32_t) {
    const auto of = [&](int lane) -> auto & { return operands_of<MatrixLoad>(warp[lane]); };
    for (int j = 0; j < of(0).matrices; j++)
        for_panel<Type::f16>([&](int lane, int shift, int row, int column) {
            if (of(0).transposes) std::swap(row, column);
            of(lane).loaded[j] |= uint32_t(of(8 * j + row).row[column]) << shift;
        });
}

Registers ldmatrix(int matrices, bool transposes, uint64_t address, int line) {
    const uintptr_t row = from_shared_address(address);
    if (current->lane < 8 * matrices) {
        check_alignment(LW_AT(line), Access::ldmatrix, row, 16);
        check_shared(LW_AT(line), Access::ldmatrix, row, 16);
        if (settings.counts) record(LW_AT(line), Access::ldmatrix, true, 16, {row, 16});
    } else if (settings.arch <= 75) {
        check_shared(LW_AT(line), Access::ldmatrix, row, 16);  // It must be valid all the same.
    }
    MatrixLoad load{matrices, transposes, (const uint16_t *)row, {}};
    meet({"ldmatrix", LW_AT(line), ALL_LANES, true, run_ldmatrix, &load});
    return pack(load.loaded[0], load.loaded[1], load.loaded[2], load.loaded[3]);
}

// A copy lands as late as it may: at the wait that covers it.
void copy_async(uint64_t address, uint64_t from, uint32_t bytes, uint32_t source_bytes, int line) {
    const Location where = LW_AT(line);
    const uintptr_t to = from_shared_address(address);
    if (source_bytes > bytes)
        fault(cudaErrorLaunchFailure, where, "gives a cp.async of %u bytes a source size of %d",
              bytes, int(source_bytes));
    check_alignment(where, Access::copy_to, to, bytes);
    check_shared(where, Access::copy_to, to, bytes);
    if (source_bytes) {
        check_alignment(where, Access::copy_from, from, bytes);
        check_global(where, Access::copy_from, from, source_bytes);
    }
    if (settings.counts) {
        record(where, Access::copy_to, true, bytes, {to, bytes});
        record(where, Access::copy_from, false, bytes, {from, source_bytes});
    }
    poison(to, bytes);
    mark(to, bytes, in_flight);
    current->copies.push_back({to, from, bytes, source_bytes, current->open_group, where});
}

void commit_copies() { current->open_group++; }

void wait_for_copies(uint64_t groups_left) {
    auto &copies = current->copies;
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group + groups_left < current->open_group; ++copy) {
        memset((void *)copy->to, 0, copy->bytes);
        if (copy->source_bytes) memcpy((void *)copy->to, (void *)copy->from, copy->source_bytes);
        mark(copy->to, copy->bytes, usable);
    }
    copies.erase(copies.begin(), copy);
}

}  // namespace lw_emulator
