/* A workload prepared on a backend, in guarded buffers: the object that is checked and timed.
 * Every call into the backend is checked as checked_call.h describes. */
#ifndef BENCH_VERIFY_BACKEND_INSTANCE_H
#define BENCH_VERIFY_BACKEND_INSTANCE_H

#include "models/data/workload.h"

enum outcome {
    OUTCOME_OK,
    OUTCOME_SKIPPED, /* the backend declined */
    OUTCOME_FAILED,  /* it returned an error, or broke the calling convention */
    OUTCOME_WRONG,
    OUTCOME_CRASHED, /* only the parent process detects these two */
    OUTCOME_HUNG,
    OUTCOME_NO_MEMORY, /* an allocation failed: no verdict on the backend */
};

enum input_set {
    INPUT_PRIMARY,   /* the workload's inputs */
    INPUT_ALTERNATE, /* those of alternate_input.h */
    INPUT_SET_COUNT,
};

/* Where an input lies relative to the guard pages around it. */
enum guard_mode {
    GUARD_DISTANT, /* for timing: a masked load beside a guard page is slow */
    GUARD_AFTER,   /* a guard page follows the input and the backend's overread_bytes */
    GUARD_BEFORE,  /* a guard page precedes the input */
};

struct backend_instance {
    const struct cb_backend *backend;
    const struct workload *workload; /* borrowed */
    struct cb_buffers buffers;
    void *state;
    struct cb_choice choice;
    double setup_ns;
    enum input_set input_set; /* the one that the input buffers hold */
    struct pthreadpool *pool;
    struct instance_storage *storage;
};

/* Calls `supports` and `prepare`, then loads the primary inputs and poisons the outputs. The
 * contents of `borrowed` buffers are left to the caller. Only OUTCOME_OK needs a close. */
enum outcome backend_instance_open(const struct cb_backend *backend,
                                   const struct workload *workload, const struct cb_target *target,
                                   const struct cb_buffers *borrowed,
                                   struct backend_instance *instance, struct cb_error *error);
/* The same with buffers of its own, placed so that an out-of-bounds read crashes. */
enum outcome backend_instance_open_guarded(const struct cb_backend *backend,
                                           const struct workload *workload,
                                           const struct cb_target *target, enum guard_mode mode,
                                           struct backend_instance *instance,
                                           struct cb_error *error);

/* Overwrites the input buffers in place. Later checks are against `input_set`. */
void backend_instance_load_inputs(struct backend_instance *instance, enum input_set input_set);
/* One checked call of `run`: OUTCOME_OK or OUTCOME_FAILED. Leaves the pool awake. */
enum outcome backend_instance_run(const struct backend_instance *instance, struct cb_error *error);
/* Calls `park`, if the backend has it. A violation of the calling convention is repaired at once,
 * and reported by the next backend_instance_run or backend_instance_release. */
void backend_instance_park(const struct backend_instance *instance);

/* The byte that poison consists of. Floats made of it are NaNs. */
uint8_t get_poison_byte(enum cb_dtype dtype);
void backend_instance_poison_output(const struct backend_instance *instance);
/* False, with the position, if the backend wrote outside its outputs or into an input. */
bool backend_instance_check_guards(const struct backend_instance *instance, struct cb_error *error);
/* Of all outputs. Fast enough to run after every sample. */
uint64_t backend_instance_hash_output(const struct backend_instance *instance);

/* Calls `release` and frees the buffers. False if `release` or `park` broke the calling
 * convention; the instance is closed in either case. */
bool backend_instance_release(struct backend_instance *instance, struct cb_error *error);
/* backend_instance_release without the result. */
void backend_instance_close(struct backend_instance *instance);

#endif
