"""The reader's text for a load that one core of a line makes for all of them."""

from __future__ import annotations

from ._memories import tile_bytes
from ._queues import Handover
from ._sharing import Line, Sharing

# The handshake of Metalium's matmul. A line's cores push in step, so their slots have one address.
HANDSHAKE = """\
// A row or a column of a team. Its first core reads from DRAM, and sends to the others.
struct lw_line {
    bool is_sender;
    int32_t receivers, first_x, first_y, last_x, last_y;
    uint32_t ready, sent;  // semaphores
};

inline void lw_multicast(const lw_line &line, uint32_t slots, uint32_t bytes) {
    if (line.receivers == 0) return;
    const uint32_t ready_at = get_semaphore(line.ready), sent_at = get_semaphore(line.sent);
    auto *ready = reinterpret_cast<volatile tt_l1_ptr uint32_t *>(uintptr_t{ready_at});
    auto *sent = reinterpret_cast<volatile tt_l1_ptr uint32_t *>(uintptr_t{sent_at});
    if (line.is_sender) {
        const auto on_all = [&](uint32_t at) {
            return get_noc_multicast_addr(line.first_x, line.first_y, line.last_x, line.last_y, at);
        };
        noc_semaphore_wait(ready, line.receivers);
        noc_semaphore_set(ready, 0);
        noc_semaphore_set(sent, 1);
        noc_async_write_multicast(slots, on_all(slots), bytes, line.receivers, true);
        noc_async_writes_flushed();
        noc_semaphore_set_multicast(sent_at, on_all(sent_at), line.receivers);
    } else {
        noc_semaphore_set(sent, 0);
        noc_semaphore_inc(get_noc_addr(line.first_x, line.first_y, ready_at), 1);
        noc_semaphore_wait(sent, 1);
    }
}"""
LAST_BARRIERS = "noc_async_write_barrier();", "noc_async_atomic_barrier();"

_CORES = {
    Line.Row: "lw_team_x == 0, lw_team_width - 1, lw_first_x, lw_own_y, lw_last_x, lw_own_y",
    Line.Column: "lw_team_y == 0, lw_team_height - 1, lw_own_x, lw_first_y, lw_own_x, lw_last_y",
}


def semaphores(sharing: Sharing) -> dict[Line, dict[str, int]]:
    """A line's buffers can share a pair, since each handshake ends before the next begins."""
    return {line: {"ready": 2 * n, "sent": 2 * n + 1} for n, line in enumerate(sharing.along)}


def declarations(sharing: Sharing) -> list[str]:
    return [
        f"const lw_line lw_{line.value}{{{_CORES[line]}, {ids['ready']}, {ids['sent']}}};"
        for line, ids in semaphores(sharing).items()
    ]


def is_sender(line: Line) -> str:
    return f"lw_{line.value}.is_sender"


def multicast(line: Line, queue: Handover, name: str) -> str:
    size = queue.tiles * tile_bytes(queue.alloc.type)
    return f"lw_multicast(lw_{line.value}, get_write_ptr({name}), {size});"
