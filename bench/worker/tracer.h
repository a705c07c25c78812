/* The `trace` request, for a worker under qemu-user with the trace plug-in. */
#ifndef BENCH_WORKER_TRACER_H
#define BENCH_WORKER_TRACER_H

#include "bench/worker/case_session.h"

/* After `warmup_count` iterations, runs one between the markers that start and stop the plug-in's
 * recording. `details` receives a new array with the "path", "bias", "start" and "end" of each
 * loaded code segment. AArch64 only. */
enum outcome trace_open_case(struct case_session *session, int64_t warmup_count, json_t **details,
                             struct cb_error *error);

#endif
