/* What goes to stderr: messages, and the progress bar. */
#ifndef BENCH_CLI_CONSOLE_H
#define BENCH_CLI_CONSOLE_H

#include "bench/runner/progress.h"

/* One line, whatever the text holds. */
[[gnu::format(printf, 1, 2)]] void console_message(const char *format, ...);

/* The bar is drawn on a terminal, or if `forced`. */
void console_begin_progress(bool forced);
progress_callback console_progress;
void console_end_progress(void);

/* Wipes the bar, from a signal handler. */
void console_abandon(void);

#endif
