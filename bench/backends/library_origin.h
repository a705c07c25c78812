/* When and by which compiler a peer's shared library was built. */
#ifndef BENCH_BACKENDS_LIBRARY_ORIGIN_H
#define BENCH_BACKENDS_LIBRARY_ORIGIN_H

#include <stdint.h>

struct library_origin {
    char text[96];
};

/* As in "file of 2026-03-01, gcc 14.2.1", for the library whose code holds `address`. */
struct library_origin get_library_origin(uintptr_t address);

#endif
