/* Reports the function in which this process crashed, on any thread. */
#ifndef BENCH_WORKER_CRASH_HANDLER_H
#define BENCH_WORKER_CRASH_HANDLER_H

/* Called in a signal handler. `description` is like "signal 11 (Segmentation fault) in
 * add_rows+0x1c (plugin.so)", in printable ASCII without '"' or '\'. */
typedef void crash_reporter(const char *description);

/* After `reporter` returns, the signal takes its previous action, so that core dumps and sanitizers
 * work. A later call replaces the reporter. */
void install_crash_handler(crash_reporter *reporter);

/* Prints the crash on stderr. */
crash_reporter print_crash;

#endif
