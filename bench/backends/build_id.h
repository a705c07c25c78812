/* Tells one build of loaded code from another. An ID is 16 hexadecimal digits. */
#ifndef BENCH_BACKENDS_BUILD_ID_H
#define BENCH_BACKENDS_BUILD_ID_H

#include <stdint.h>

/* A digest of the executable and of every library that it has loaded so far, plug-ins included.
 * It does not depend on their paths, addresses or order, nor on breakpoints. A large library
 * without a build ID counts by its size and its time of modification. */
void loaded_code_id(char id[17]);

/* The executable or library that holds some code. */
struct loaded_object {
    const char *path;
    uintptr_t code_start, code_bytes;
    uintptr_t base; /* what the loader added to its link-time addresses */
    char id[17];    /* the start of its GNU build ID, or else a digest of its code */
};

/* False if `address` is in no object's code. */
bool loaded_object_at(uintptr_t address, struct loaded_object *object);

#endif
