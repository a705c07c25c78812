#include "bench/runner/available_memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "bench/host/sysfs.h"
#include "tensor.h"

static FILE *open_proc_file(const char *path)
{
    int fd = sysfs_open("%s", path);
    return fd < 0 ? nullptr : fdopen(fd, "r");
}

static size_t get_system_available_bytes(void)
{
    FILE *file = open_proc_file("/proc/meminfo");
    if (!file)
        return SIZE_MAX;
    size_t kilobytes = 0;
    for (char line[128], *value; fgets(line, sizeof line, file);) {
        const char *key = strtok_r(line, ":", &value);
        if (strcmp(key, "MemAvailable") == 0 || strcmp(key, "SwapFree") == 0)
            kilobytes += strtoull(value, nullptr, 10);
    }
    fclose(file);
    return kilobytes ? kilobytes << 10 : SIZE_MAX;
}

/* The least limit in `limit_file` of the cgroup `path` and its ancestors. Modifies `path`. */
static size_t get_hierarchy_limit_bytes(const char *mount, char *path, const char *limit_file)
{
    size_t limit_bytes = SIZE_MAX;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        long bytes = sysfs_number("%s%s/%s", mount, path, limit_file); /* 0 for "max" */
        if (bytes > 0)
            limit_bytes = MIN(limit_bytes, (size_t)bytes);
    }
    return limit_bytes;
}

static size_t get_cgroup_limit_bytes(void)
{
    FILE *file = open_proc_file("/proc/self/cgroup");
    if (!file)
        return SIZE_MAX;
    size_t limit_bytes = SIZE_MAX;
    for (char line[1024], *path; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        size_t bytes = SIZE_MAX;
        if ((path = strstr(line, "::")))
            bytes = get_hierarchy_limit_bytes("/sys/fs/cgroup", path + strlen("::"), "memory.max");
        else if ((path = strstr(line, ":memory:")))
            bytes = get_hierarchy_limit_bytes("/sys/fs/cgroup/memory", path + strlen(":memory:"),
                                              "memory.limit_in_bytes");
        limit_bytes = MIN(limit_bytes, bytes);
    }
    fclose(file);
    return limit_bytes;
}

size_t get_available_memory_bytes(void)
{
    size_t system_bytes = get_system_available_bytes(), cgroup_bytes = get_cgroup_limit_bytes();
    return MIN(system_bytes, cgroup_bytes);
}
