/* The kernel's text files. Paths are printf formats, taken below $CONVBENCH_SYSROOT if it is set.
 */
#ifndef BENCH_HOST_SYSFS_H
#define BENCH_HOST_SYSFS_H

#include <dirent.h>
#include <sched.h>

#include "convbench.h"

#define SYSFS_CPUS "/sys/devices/system/cpu"
#define SYSFS_CPU  SYSFS_CPUS "/cpu%d"

#define SYSFS_PATH(index) [[gnu::format(printf, index, (index) + 1)]]

/* Whether the files are another machine's. */
bool sysfs_redirected(void);

/* A descriptor for reading, or -1. */
SYSFS_PATH(1) int sysfs_open(const char *path, ...);

/* A directory for readdir, or nullptr. */
SYSFS_PATH(1) DIR *sysfs_open_directory(const char *path, ...);

/* The first line. False, with `text` empty, if there is none. */
SYSFS_PATH(3) bool sysfs_line(char *text, size_t size, const char *path, ...);

/* The rest of the first line that starts with `key`. False, with `text` empty, if there is none. */
SYSFS_PATH(4)
bool sysfs_find_value(char *text, size_t size, const char *key, const char *path, ...);

/* A decimal or 0x number; 0 if there is none. */
SYSFS_PATH(1) long sysfs_number(const char *path, ...);

/* The same, afresh, from a descriptor that stays open or is -1. */
long sysfs_reread(int file);

/* False, with `cpus` empty, unless the file holds a list of CPUs. */
SYSFS_PATH(2) bool sysfs_cpus(cpu_set_t *cpus, const char *path, ...);

#endif
