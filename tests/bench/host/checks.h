/* cmocka, and what the tests of bench/host add to it. */
#ifndef TESTS_BENCH_HOST_CHECKS_H
#define TESTS_BENCH_HOST_CHECKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "bench/host/cpu_selection.h"
#include "tensor.h"

#define TEST(name) static void name(void **)

static inline void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text ? text : "");
}

/* Detects the machine afresh, and finds cores on it. Valid until the next call. */
static inline const struct cpu_selection *select_cpus(struct host *host, const char *request,
                                                      size_t threads)
{
    static struct cpu_selections cpu_selections;
    struct cb_error error;
    host_detect(host);
    if (!cpu_selections_create(host, request, threads, &cpu_selections, &error))
        fail_msg("%s", error.text);
    return cpu_selections.at;
}

#endif
