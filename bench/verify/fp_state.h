/* The floating-point control state, which a backend must leave as it found it: on x86-64 the
 * control bits of MXCSR, the x87 control word and the direction flag; on AArch64, FPCR. The sticky
 * exception flags are not part of it. */
#ifndef BENCH_VERIFY_FP_STATE_H
#define BENCH_VERIFY_FP_STATE_H

#include "convbench.h"

/* Makes the calling thread's state the baseline of every thread. Until then the baseline is the
 * ABI's initial state. */
void record_fp_state(void);

/* Restores the baseline in the calling thread. False if the state differed, with a message that
 * names `call_name`, the register and the bits. */
bool check_fp_state(const char *call_name, struct cb_error *error);

/* check_fp_state on every thread of `pool`, which may be nullptr. Wakes the pool. */
bool check_pool_fp_state(struct pthreadpool *pool, const char *call_name, struct cb_error *error);

#endif
