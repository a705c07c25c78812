#ifndef BENCH_HOST_SIGNAL_STACK_H
#define BENCH_HOST_SIGNAL_STACK_H

/* Gives the calling thread an alternate signal stack, unless it has one, so that a handler can run
 * after a stack overflow. The stack is freed when the thread exits. */
void install_signal_stack(void);

#endif
