/* Names an address in this process's code. Allocates nothing, so a signal handler may call it. */
#ifndef BENCH_WORKER_CODE_LOCATION_H
#define BENCH_WORKER_CODE_LOCATION_H

#include <stdint.h>

struct code_location {
    /* "FUNCTION+0xOFFSET (FILE)"; "FILE+0xOFFSET (no symbol)"; or "0xADDRESS (in no file)". */
    char text[200];
    bool has_symbol;
    bool is_in_libc, is_in_executable;
};

struct code_location find_code_location(uintptr_t address);

#endif
