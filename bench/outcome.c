#include "bench/outcome.h"

#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "models/names.h"

#define WINOGRAD_PREFIX "winograd-"

const char *const outcome_names[] = {"ok",      "skipped", "failed",    "wrong",
                                     "crashed", "hung",    "no_memory", nullptr};
const char *const role_names[] = {"own", "peer", "reference", nullptr};

json_t *encode_choice(const struct cb_choice *choice)
{
    json_t *algorithm = choice->algorithm == CB_ALGORITHM_WINOGRAD
                            ? json_sprintf(WINOGRAD_PREFIX "%dx%d", choice->tile_h, choice->tile_w)
                            : json_string("direct");
    return json_pack("{so so ss so}", "kernel", json_text(choice->kernel), "isa",
                     json_text(choice->isa), "accumulator", accumulator_names[choice->accumulator],
                     "algorithm", algorithm);
}

static bool parse_algorithm(const char *text, struct cb_choice *choice)
{
    if (strncmp(text, WINOGRAD_PREFIX, strlen(WINOGRAD_PREFIX)) != 0)
        return strcmp(text, "direct") == 0;
    char *end;
    choice->algorithm = CB_ALGORITHM_WINOGRAD;
    choice->tile_h = (int32_t)strtol(text + strlen(WINOGRAD_PREFIX), &end, 10);
    choice->tile_w = *end == 'x' ? (int32_t)strtol(end + 1, &end, 10) : 0;
    return choice->tile_h > 0 && choice->tile_w > 0 && !*end;
}

bool decode_choice(json_t *object, struct cb_choice *choice)
{
    const char *kernel, *isa, *accumulator_name, *algorithm = "direct";
    if (json_unpack(object, "{ss ss ss s?s}", "kernel", &kernel, "isa", &isa, "accumulator",
                    &accumulator_name, "algorithm", &algorithm) != 0)
        return false;
    int accumulator = name_find(accumulator_names, accumulator_name, "", &(struct cb_error){});
    if (accumulator < 0)
        return false;
    *choice = (struct cb_choice){sizeof *choice, (enum cb_accumulator)accumulator};
    snprintf(choice->kernel, sizeof choice->kernel, "%s", kernel);
    snprintf(choice->isa, sizeof choice->isa, "%s", isa);
    return parse_algorithm(algorithm, choice);
}
