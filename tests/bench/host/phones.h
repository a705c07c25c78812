/* The kernel files of several phones, laid out as their kernels do, for $CONVBENCH_SYSROOT. */
#ifndef TESTS_BENCH_HOST_PHONES_H
#define TESTS_BENCH_HOST_PHONES_H

#define CPU_FILES "sys/devices/system/cpu"

/* Fills the sysroot with the files of "snapdragon-855" (4+3+1 cores), "snapdragon-8-gen-3"
 * (2+3+2+1), "snapdragon-810" (4+4), "exynos-9810" (4+4) or "blank" (4, and nothing else known).
 * False for any other name. */
bool phone_write(const char *name);

/* One line, into a file below the sysroot. Its directories are made. Aborts on failure. */
[[gnu::format(printf, 2, 3)]] void sysroot_write(const char *line, const char *path, ...);

/* Removes a file below the sysroot. */
[[gnu::format(printf, 1, 2)]] void sysroot_delete(const char *path, ...);

/* cmocka's set-up and tear-down: a new, empty sysroot. */
int sysroot_create(void **state);
int sysroot_remove(void **state);

#define SYSROOT_TEST(test) cmocka_unit_test_setup_teardown(test, sysroot_create, sysroot_remove)

#endif
