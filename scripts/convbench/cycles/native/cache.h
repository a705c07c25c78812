/* Set-associative LRU caches that write back and allocate on every miss, indexed by virtual
 * address. */
#ifndef CYCLES_CACHE_H
#define CYCLES_CACHE_H

#include <stdint.h>

enum { MAX_CACHE_COUNT = 3 };

struct cache_config {
    uint32_t set_count, way_count;
    double transfer_cycles; /* for one line to or from the next level */
};

/* By cache: the lines that it read from the next level, and those that it wrote back to it. */
struct cache_traffic {
    uint64_t miss_counts[MAX_CACHE_COUNT], writeback_counts[MAX_CACHE_COUNT];
};

struct cache_hierarchy {
    const struct cache_config *configs;
    uint32_t cache_count;
    uint64_t *entries[MAX_CACHE_COUNT];
};

/* Returns false if out of memory. Either way, `hierarchy` is to be destroyed. */
bool cache_hierarchy_create(struct cache_hierarchy *hierarchy, const struct cache_config *configs,
                            uint32_t cache_count);
void cache_hierarchy_destroy(struct cache_hierarchy *hierarchy);

/* Adds the transfers that the access causes to `traffic`. Returns whether it hit in L1. */
bool cache_hierarchy_access(struct cache_hierarchy *hierarchy, uint64_t line, bool is_store,
                            struct cache_traffic *traffic);

#endif
