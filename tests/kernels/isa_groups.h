/* Runs cmocka tests once per instruction set. */
#ifndef TESTS_KERNELS_ISA_GROUPS_H
#define TESTS_KERNELS_ISA_GROUPS_H

#include "kernels/isa.h"

struct CMUnitTest;

/* Runs `tests` for the instruction set `isa_name`, or for each one if it is nullptr. A set that the
 * CPU lacks is reported as one skipped test. Returns the exit status. */
int run_isa_groups(const struct CMUnitTest *tests, size_t test_count, const char *isa_name);

/* These two are valid within a test. */
const struct isa *get_tested_isa(void);
uint32_t get_host_features(void);

#endif
