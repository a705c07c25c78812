/* ONNX Runtime's process-wide environment. It owns the thread pool that all sessions share, so the
 * layers of a network do not compete for the CPUs. */
#ifndef BENCH_BACKENDS_ONNXRUNTIME_ENVIRONMENT_H
#define BENCH_BACKENDS_ONNXRUNTIME_ENVIRONMENT_H

#include <onnxruntime_c_api.h>

#include "convbench.h"

/* Valid after load_ort_api. */
extern const OrtApi *ort;

bool load_ort_api(struct cb_error *error);

/* Releases `status`. If it is an error, fills `error` and returns false. */
bool check_ort_status(OrtStatus *status, struct cb_error *error);

/* Takes a reference to the environment, whose threads are pinned as the target's are. Returns
 * nullptr on failure. */
OrtEnv *environment_acquire(const struct cb_target *target, struct cb_error *error);
void environment_release(void);

/* Suspends the pool's threads. Call environment_resume before any other use of the library. */
void environment_park(void);
void environment_resume(void);

#endif
