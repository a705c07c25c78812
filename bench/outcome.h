/* What became of a case and what its backend chose, as the protocol and the report write them. */
#ifndef BENCH_OUTCOME_H
#define BENCH_OUTCOME_H

#include <jansson.h>

#include "bench/verify/backend_instance.h"

/* Indexed by enum outcome and by enum cb_role, and terminated by nullptr. */
extern const char *const outcome_names[], *const role_names[];

/* Returns a new object with "kernel", "isa", "accumulator" and "algorithm". */
json_t *encode_choice(const struct cb_choice *choice);
/* "algorithm" is optional. */
bool decode_choice(json_t *object, struct cb_choice *choice);

#endif
