#include "bench/verify/guarded_buffer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tensor.h"

enum { ALIGNMENT = 64, FRONT_MARGIN_BYTES = 4096 };

/* A worker opens case after case, and fresh pages would cost it more than filling them does. */
enum { SPARE_COUNT = 4, MAX_SPARE_BYTES = 8 << 20 };
static struct page_range spares[SPARE_COUNT];

static size_t get_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void unmap_pages(struct page_range pages)
{
    if (pages.start)
        munmap(pages.start - get_page_bytes(), pages.bytes + 2 * get_page_bytes());
}

static bool map_pages(size_t bytes, struct page_range *pages, struct cb_error *error)
{
    size_t page = get_page_bytes();
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    *pages = (struct page_range){.bytes = round_up(bytes, page)};
    uint8_t *mapping = mmap(nullptr, pages->bytes + 2 * page, PROT_NONE, flags, -1, 0);
    if (mapping != MAP_FAILED) {
        pages->start = mapping + page;
        /* One call that populates is cheaper than a fault for each page. */
        if (mmap(pages->start, pages->bytes, PROT_READ | PROT_WRITE,
                 flags | MAP_FIXED | MAP_POPULATE, -1, 0) != MAP_FAILED)
            return true;
    }
    cb_fail(error, "out of memory: cannot map a buffer of %zu bytes: %s", bytes, strerror(errno));
    unmap_pages(*pages);
    return false;
}

/* The smallest spare of at least `bytes`, or nullptr. An empty slot has 0 bytes. */
static struct page_range *find_smallest_spare(size_t bytes)
{
    struct page_range *best = nullptr;
    for (struct page_range *spare = spares; spare < spares + SPARE_COUNT; spare++)
        if (spare->bytes >= bytes && (!best || spare->bytes < best->bytes))
            best = spare;
    return best;
}

bool guarded_buffer_create(size_t bytes, size_t back_margin_bytes, bool at_page_start, uint8_t fill,
                           struct guarded_buffer *buffer, struct cb_error *error)
{
    size_t front_margin_bytes = at_page_start ? 0 : FRONT_MARGIN_BYTES;
    size_t padded_bytes = round_up(bytes + back_margin_bytes, ALIGNMENT);
    struct page_range pages, *spare = find_smallest_spare(front_margin_bytes + padded_bytes);
    if (spare) {
        pages = *spare;
        *spare = (struct page_range){};
    } else if (!map_pages(front_margin_bytes + padded_bytes, &pages, error)) {
        return false;
    }
    *buffer = (struct guarded_buffer){
        .data = at_page_start ? pages.start : pages.start + pages.bytes - padded_bytes,
        .bytes = bytes,
        .front_margin_bytes = front_margin_bytes,
        .back_margin_bytes = padded_bytes - bytes,
        .fill = fill,
        .pages = pages,
    };
    memset(buffer->data - front_margin_bytes, fill, front_margin_bytes);
    if (spare)
        memset(buffer->data, 0, bytes);
    memset(buffer->data + bytes, fill, buffer->back_margin_bytes);
    return true;
}

/* The index of the first byte that is not `fill`, or `count`. */
static size_t find_first_change(const uint8_t *bytes, size_t count, uint8_t fill)
{
    if (count == 0 || (bytes[0] == fill && memcmp(bytes, bytes + 1, count - 1) == 0))
        return count;
    size_t index = 0;
    while (bytes[index] == fill)
        index++;
    return index;
}

bool guarded_buffer_check_margins(const struct guarded_buffer *buffer, const char *name,
                                  struct cb_error *error)
{
    size_t index =
        find_first_change(buffer->data + buffer->bytes, buffer->back_margin_bytes, buffer->fill);
    if (index < buffer->back_margin_bytes)
        return cb_fail(error, "wrote past the end of the %s: at byte %zu of a buffer of %zu", name,
                       buffer->bytes + index, buffer->bytes);
    index = find_first_change(buffer->data - buffer->front_margin_bytes, buffer->front_margin_bytes,
                              buffer->fill);
    if (index < buffer->front_margin_bytes)
        return cb_fail(error, "wrote before the start of the %s: at byte -%zu", name,
                       buffer->front_margin_bytes - index);
    return true;
}

void guarded_buffer_free(struct guarded_buffer *buffer)
{
    struct page_range pages = buffer->pages, *spare = find_smallest_spare(0);
    if (pages.bytes > spare->bytes && pages.bytes <= MAX_SPARE_BYTES) {
        pages = *spare;
        *spare = buffer->pages;
    }
    unmap_pages(pages);
    *buffer = (struct guarded_buffer){};
}

void guarded_buffer_retire_spares(void)
{
    memset(spares, 0, sizeof spares);
}
