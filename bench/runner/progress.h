#ifndef BENCH_RUNNER_PROGRESS_H
#define BENCH_RUNNER_PROGRESS_H

/* Called between cases with the current activity and the share of it that is complete. */
typedef void progress_callback(const char *activity, double share);

#endif
