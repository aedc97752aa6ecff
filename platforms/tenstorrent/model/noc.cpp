// Copies between DRAM and SRAM. They happen as late as they may: at the barrier.
#include "api/dataflow/dataflow_api.h"
#include "core.h"

namespace {

Transfer transfer(uint32_t page, const TensorAccessor &accessor, uint32_t sram, bool fills,
                  int line) {
    const KernelConfig &kernel = self->core.config.kernels[self->role];
    self->line = line;
    if (accessor.position >= kernel.accessor_count ||
        kernel.accessors[accessor.position].base != accessor.base)
        fail("has an accessor whose compile-time arguments and address are of different tensors");
    const Tensor &tensor = kernel.accessors[accessor.position];
    if (page >= tensor.pages)
        fail("moves page %u of a tensor that has %lld", page, (long long)tensor.pages);
    const Queue *queue = holder(self->core, self->role, sram, tensor.page_size, fills);
    if (!queue || queue->config.page_size != tensor.page_size)
        fail("moves a tile at address %u, which is no slot of that format that it has %s", sram,
             fills ? "reserved" : "waited for");
    Report &report = self->core.launch.report;
    (fills ? report.tiles_read : report.tiles_written)++;
    (fills ? report.bytes_read : report.bytes_written) += tensor.page_size;
    return {tensor.data + page * tensor.page_size, sram, tensor.page_size};
}

}  // namespace

uint32_t get_write_ptr(uint32_t cb, int line) {
    const Queue &queue = queue_at(cb, line);
    return (uint32_t)queue.slot(queue.pushed);
}

uint32_t get_read_ptr(uint32_t cb, int line) {
    const Queue &queue = queue_at(cb, line);
    return (uint32_t)queue.slot(queue.popped);
}

void noc_async_read_page(uint32_t page, const TensorAccessor &tensor, uint32_t to, int line) {
    self->reads.push_back(transfer(page, tensor, to, true, line));
}

void noc_async_write_page(uint32_t page, const TensorAccessor &tensor, uint32_t from, int line) {
    self->writes.push_back(transfer(page, tensor, from, false, line));
}

// Reads come from different banks, and so in no order: here the last arrives first.
void noc_async_read_barrier(int) {
    for (; !self->reads.empty(); self->reads.pop_back()) {
        const Transfer &read = self->reads.back();
        memcpy(&self->core.sram[read.sram], read.dram, read.size);
    }
}

void noc_async_write_barrier(int) {
    for (const Transfer &write : self->writes)
        memcpy(write.dram, &self->core.sram[write.sram], write.size);
    self->writes.clear();
    deliver_own(Packet::WRITE);
    self->owes_write_barrier = false;
}
