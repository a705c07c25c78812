#include "kernels/driver/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "include/tensor.h"

enum { HUGE_PAGE_BYTES = 2 << 20, MIN_MAPPED_BYTES = 1 << 20 };

void *allocate_aligned(size_t bytes)
{
    void *memory;
    if (posix_memalign(&memory, CACHE_LINE_BYTES, MAX(bytes, 1)))
        return nullptr;
    return memset(memory, 0, bytes);
}

bool large_buffer_allocate(struct large_buffer *buffer, size_t bytes)
{
    if (bytes < MIN_MAPPED_BYTES) {
        *buffer = (struct large_buffer){.data = allocate_aligned(bytes)};
        return buffer->data;
    }
    /* A separate mapping, because MADV_HUGEPAGE on heap memory would persist after free. */
    size_t used_bytes = round_up(bytes, HUGE_PAGE_BYTES),
           mapped_bytes = used_bytes + HUGE_PAGE_BYTES;
    char *mapping =
        mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return false;
    *buffer = (struct large_buffer){mapping + -(uintptr_t)mapping % HUGE_PAGE_BYTES, mapping,
                                    mapped_bytes};
    madvise(buffer->data, used_bytes, MADV_HUGEPAGE);
    return true;
}

void large_buffer_free(struct large_buffer *buffer)
{
    if (buffer->mapping)
        munmap(buffer->mapping, buffer->mapped_bytes);
    else
        free(buffer->data);
}
