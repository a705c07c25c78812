#ifndef BENCH_WORKER_WORKER_H
#define BENCH_WORKER_WORKER_H

#include "convbench.h"

/* Answers the requests of bench/protocol/protocol.h until stdin ends. */
bool serve_requests(struct cb_error *error);

/* A worker in the process of its client, for `profile`. A crash ends that process. */
void start_in_process_worker(void);
/* Returns the reply's line, which the caller frees. */
char *answer_in_process_request(const char *line);
void stop_in_process_worker(void);

#endif
