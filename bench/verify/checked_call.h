/* Calls a backend's function and checks that it kept the calling convention. */
#ifndef BENCH_VERIFY_CHECKED_CALL_H
#define BENCH_VERIFY_CHECKED_CALL_H

#include "convbench.h"

enum { MAX_CALL_ARGUMENTS = 5 };

struct checked_call {
    const char *name; /* for messages */
    void (*function)(void);
    const void *arguments[MAX_CALL_ARGUMENTS];
    struct pthreadpool *pool; /* the threads that the function may use, or nullptr */
    bool keep_pool_awake;     /* otherwise the pool is parked afterwards */

    /* Set by the call. The function's return type selects the member. */
    union {
        void *pointer;
        bool flag;
    } result;
    double duration_ns;
};

/* False, naming the call and the register, if the function changed a callee-saved register or the
 * floating-point control state of the caller or of a pool thread. All of them are restored.
 * `error` is otherwise left alone, and errno is as the function left it. */
bool make_checked_call(struct checked_call *call, struct cb_error *error);

#endif
