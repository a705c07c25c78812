#include "cache.h"

#include <stdlib.h>

/* An entry is a line index above these flags. A set starts with its most recently used entry. */
enum { ENTRY_DIRTY = 1, ENTRY_VALID = 2, ENTRY_FLAG_BITS = 2 };

enum access_type { ACCESS_LOAD, ACCESS_STORE, ACCESS_WRITEBACK };

bool cache_hierarchy_create(struct cache_hierarchy *hierarchy, const struct cache_config *configs,
                            uint32_t cache_count)
{
    *hierarchy = (struct cache_hierarchy){.configs = configs, .cache_count = cache_count};
    for (uint32_t level = 0; level < cache_count; level++) {
        size_t entry_count = (size_t)configs[level].set_count * configs[level].way_count;
        hierarchy->entries[level] = calloc(entry_count, sizeof(uint64_t));
        if (!hierarchy->entries[level])
            return false;
    }
    return true;
}

void cache_hierarchy_destroy(struct cache_hierarchy *hierarchy)
{
    for (uint32_t level = 0; level < hierarchy->cache_count; level++)
        free(hierarchy->entries[level]);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the number of caches
static bool access_level(struct cache_hierarchy *hierarchy, uint32_t level, uint64_t line,
                         enum access_type type, struct cache_traffic *traffic)
{
    if (level == hierarchy->cache_count)
        return true;
    const struct cache_config *config = &hierarchy->configs[level];
    uint64_t *set =
        hierarchy->entries[level] + (line & (config->set_count - 1)) * config->way_count;
    uint64_t entry = line << ENTRY_FLAG_BITS | ENTRY_VALID, displaced = 0;
    bool is_hit = false;
    for (uint32_t way = 0; way < config->way_count && !is_hit; way++) {
        uint64_t current = set[way];
        set[way] = displaced;
        displaced = current;
        is_hit = (current & ~(uint64_t)ENTRY_DIRTY) == entry;
    }
    set[0] = (is_hit ? displaced : entry) | (type == ACCESS_LOAD ? 0 : ENTRY_DIRTY);
    if (is_hit)
        return true;
    if (type != ACCESS_WRITEBACK) { /* which supplies the whole line */
        traffic->miss_counts[level]++;
        access_level(hierarchy, level + 1, line, ACCESS_LOAD, traffic);
    }
    if (displaced & ENTRY_DIRTY) {
        traffic->writeback_counts[level]++;
        access_level(hierarchy, level + 1, displaced >> ENTRY_FLAG_BITS, ACCESS_WRITEBACK, traffic);
    }
    return false;
}

bool cache_hierarchy_access(struct cache_hierarchy *hierarchy, uint64_t line, bool is_store,
                            struct cache_traffic *traffic)
{
    return access_level(hierarchy, 0, line, is_store ? ACCESS_STORE : ACCESS_LOAD, traffic);
}
