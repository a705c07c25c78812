#ifndef BENCH_RUNNER_EVENT_COUNTING_H
#define BENCH_RUNNER_EVENT_COUNTING_H

#include "bench/runner/case_runner.h"
#include "bench/runner/progress.h"

/* Counts the events in `event_names`, or the default ones, for every case. Appends a line to
 * `notes`, unless that is nullptr, for each reason why some could not be counted. */
void count_events(struct case_runner *runner, const char *event_names, json_t *notes,
                  progress_callback *progress);

#endif
