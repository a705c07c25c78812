/* A buffer between two margins of a known byte, between two inaccessible guard pages. */
#ifndef BENCH_VERIFY_GUARDED_BUFFER_H
#define BENCH_VERIFY_GUARDED_BUFFER_H

#include "convbench.h"

struct page_range {
    uint8_t *start;
    size_t bytes;
};

struct guarded_buffer {
    uint8_t *data; /* aligned to 64 bytes; nullptr in a zeroed or freed buffer */
    size_t bytes;
    size_t front_margin_bytes, back_margin_bytes;
    uint8_t fill;
    struct page_range pages;
};

/* The data start as zeros. A guard page follows `back_margin_bytes` after them, rounded up for
 * alignment; with `at_page_start`, a guard page directly precedes them instead. Not thread-safe,
 * since freed pages are kept for the next buffer. */
bool guarded_buffer_create(size_t bytes, size_t back_margin_bytes, bool at_page_start, uint8_t fill,
                           struct guarded_buffer *buffer, struct cb_error *error);
/* False if a margin has changed. `name` identifies the buffer in the message. */
bool guarded_buffer_check_margins(const struct guarded_buffer *buffer, const char *name,
                                  struct cb_error *error);
void guarded_buffer_free(struct guarded_buffer *buffer);

/* Gives later buffers other physical pages than the freed ones had. Those stay mapped until the
 * process exits, since the kernel would hand them out again first. */
void guarded_buffer_retire_spares(void);

#endif
