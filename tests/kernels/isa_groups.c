#include "tests/kernels/isa_groups.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "bench/host/host.h"

static const struct isa *tested_isa;
static struct host host;

const struct isa *get_tested_isa(void)
{
    return tested_isa;
}

uint32_t get_host_features(void)
{
    return host.features;
}

static void skip_test(void **)
{
    skip();
}

static int run_group(const struct CMUnitTest *tests, size_t test_count)
{
    printf("instruction set %s\n", tested_isa->name);
    if (has_features(host.features, tested_isa->features))
        return _cmocka_run_group_tests(tested_isa->name, tests, test_count, nullptr, nullptr);
    char name[64];
    snprintf(name, sizeof name, "this CPU lacks %s", tested_isa->name);
    const struct CMUnitTest skipped[] = {{.name = name, .test_func = skip_test}};
    return cmocka_run_group_tests_name(tested_isa->name, skipped, nullptr, nullptr);
}

int run_isa_groups(const struct CMUnitTest *tests, size_t test_count, const char *isa_name)
{
    host_detect(&host);
    int group_count = 0, failure_count = 0;
    for (size_t i = 0; (tested_isa = isa_get_by_index(i)); i++) {
        if (isa_name && strcmp(isa_name, tested_isa->name) != 0)
            continue;
        failure_count += run_group(tests, test_count);
        group_count++;
    }
    if (isa_name && !group_count) {
        fprintf(stderr, "unknown instruction set '%s'\n", isa_name);
        return EXIT_FAILURE;
    }
    return failure_count ? EXIT_FAILURE : EXIT_SUCCESS;
}
