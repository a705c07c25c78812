#include "bench/host/signal_stack.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

/* A signal frame with SME's registers takes up to 75 KB. Unused pages are never committed. */
enum { SIGNAL_STACK_BYTES = 256 << 10 };

static pthread_key_t stack_key;

static void free_signal_stack(void *memory)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, nullptr);
    munmap(memory, SIGNAL_STACK_BYTES);
}

static void create_stack_key(void)
{
    pthread_key_create(&stack_key, free_signal_stack);
}

void install_signal_stack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stack_t current;
    if (sigaltstack(nullptr, &current) != 0 || !(current.ss_flags & SS_DISABLE))
        return;
    void *memory = mmap(nullptr, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    pthread_once(&once, create_stack_key);
    pthread_setspecific(stack_key, memory);
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_BYTES}, nullptr);
}
