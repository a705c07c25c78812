/* Networks from short descriptions, for the tests in this directory. */
#ifndef TESTS_MODELS_HELPERS_H
#define TESTS_MODELS_HELPERS_H

#include "models/data/workload.h"
#include "tensor.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static inline void assert_ok(bool ok, const struct cb_error *error)
{
    if (!ok)
        fail_msg("%s", error->text);
}

static inline void assert_rejected(bool ok, const struct cb_error *error, const char *expected_text)
{
    if (ok)
        fail_msg("accepted, but should have said \"%s\"", expected_text);
    if (!strstr(error->text, expected_text))
        fail_msg("\"%s\" does not say \"%s\"", error->text, expected_text);
}

static inline struct network load_spec(const char *spec)
{
    struct network network;
    struct cb_error error;
    assert_ok(network_from_specs(&spec, 1, &network, &error), &error);
    return network;
}

static inline struct network load_model(const char *name, struct network_resize resize)
{
    struct network network;
    struct cb_error error;
    assert_ok(network_load(name, resize, &network, &error), &error);
    return network;
}

static inline struct workload create_workload(const struct network *network, struct data_spec data)
{
    struct workload workload;
    struct cb_error error;
    assert_ok(workload_create(network, &data, &workload, &error), &error);
    return workload;
}

#endif
