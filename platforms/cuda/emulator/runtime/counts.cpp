// Count bank conflicts and sectors. Lanes run one after another, so their addresses are kept
// until the warp stops; the n-th access of each lane at one place then makes one request.
namespace lw_emulator {

constexpr unsigned BANKS = 32, BANK_BYTES = 4, SECTOR_BYTES = 32;

struct Count {
    int line;
    size_t code;
    int access, is_shared, bytes;
    uint64_t requests, bank_conflicts, sectors_used, sectors_fetched;
};

struct Touch {
    uintptr_t address;
    uint32_t bytes;  // fewer than the site's for a short copy, and 0 for an idle lane

    Touch(uintptr_t address = 0, uint32_t bytes = 0) : address(address), bytes(bytes) {}
};

struct Site {
    Location where;
    Count count;
    Site *next_in_bucket;
    bool is_pending;
    std::vector<Touch> touches[WARP];
};

constexpr size_t BUCKETS = 1024;
static Site *buckets[BUCKETS];
static std::vector<Site *> sites, pending_sites;

__attribute__((cold, noinline)) static Site &add_site(Site *&first, Location where, Count count) {
    count.code = code_offset(where.code);
    sites.push_back(first = new Site{where, count, first, false, {}});
    return *first;
}

LW_INLINE static Site &site_of(Location where, Access access, bool is_shared, int bytes) {
    Site *&first = buckets[(where.code + where.line) % BUCKETS];
    for (Site *s = first; s; s = s->next_in_bucket)
        if (s->where.code == where.code && s->where.line == where.line &&
            s->count.access == int(access) && s->count.is_shared == is_shared &&
            s->count.bytes == bytes)
            return *s;
    return add_site(first, where, {where.line, 0, int(access), is_shared, bytes, 0, 0, 0, 0});
}

static void record(Location where, Access access, bool is_shared, int bytes, Touch touch) {
    Site &site = site_of(where, access, is_shared, bytes);
    if (!site.is_pending) site.is_pending = true, pending_sites.push_back(&site);
    site.touches[current->lane].emplace_back(touch.address, touch.bytes);
}

// Lanes are served 128 bytes at a time. Different words of one bank then take a pass each.
static int bank_conflicts(const Touch *lanes, int bytes) {
    const int words = std::max<int>(1, bytes / BANK_BYTES), together = WARP / words;
    int conflicts = 0;
    for (int first = 0; first < WARP; first += together) {
        uintptr_t seen[BANKS][WARP];
        int depth[BANKS] = {}, passes = 1;
        for (int lane = first; lane < first + together; lane++) {
            if (!lanes[lane].bytes) continue;
            // A wide access is aligned, so its first word stands for the others.
            const uintptr_t word = lanes[lane].address / BANK_BYTES, bank = word % BANKS;
            uintptr_t *const end = seen[bank] + depth[bank];
            if (std::find(seen[bank], end, word) == end) *end = word, depth[bank]++;
            passes = std::max(passes, depth[bank]);
        }
        conflicts += passes - 1;
    }
    return conflicts;
}

static void count_sectors(const Touch *lanes, Count &count) {
    uintptr_t sectors[WARP];
    uint32_t bytes_used[WARP];  // a bit for each
    int fetched = 0, total = 0;
    for (int lane = 0; lane < WARP; lane++) {
        if (!lanes[lane].bytes) continue;
        const uintptr_t sector = lanes[lane].address / SECTOR_BYTES;
        int i = fetched - 1;
        while (i >= 0 && sectors[i] != sector) i--;
        if (i < 0) sectors[i = fetched++] = sector, bytes_used[i] = 0;
        bytes_used[i] |= ((1u << lanes[lane].bytes) - 1) << lanes[lane].address % SECTOR_BYTES;
    }
    for (int i = 0; i < fetched; i++) total += __builtin_popcount(bytes_used[i]);
    count.sectors_used += (total + SECTOR_BYTES - 1) / SECTOR_BYTES;
    count.sectors_fetched += fetched;
}

static void count_requests() {
    for (Site *site : pending_sites) {
        size_t requests = 0;
        for (auto &touches : site->touches) requests = std::max(requests, touches.size());
        for (size_t n = 0; n < requests; n++) {
            Touch lanes[WARP];
            for (int lane = 0; lane < WARP; lane++)
                lanes[lane] = n < site->touches[lane].size() ? site->touches[lane][n] : Touch{};
            if (site->count.is_shared)
                site->count.bank_conflicts += bank_conflicts(lanes, site->count.bytes);
            else
                count_sectors(lanes, site->count);
        }
        site->count.requests += requests;
        for (auto &touches : site->touches) touches.clear();
        site->is_pending = false;
    }
    pending_sites.clear();
}

static void forget_counts() {
    for (Site *site : sites) delete site;
    sites.clear(), pending_sites.clear();
    std::fill_n(buckets, BUCKETS, nullptr);
}

}  // namespace lw_emulator
