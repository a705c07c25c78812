/* oneDNN runs on OpenMP's threads, not on the pool. These functions pin them to the pool's CPUs. */
#ifndef BENCH_BACKENDS_ONEDNN_OMP_THREADS_H
#define BENCH_BACKENDS_ONEDNN_OMP_THREADS_H

#include "convbench.h"

struct omp_threads;

/* Returns nullptr if out of memory. */
struct omp_threads *omp_threads_create(const struct cb_target *target);
void omp_threads_destroy(struct omp_threads *threads);

/* Call it before creating or running a primitive. It returns at once if equal threads run. */
void omp_threads_start(const struct omp_threads *threads);

/* Ends the threads, which would otherwise spin for milliseconds after their last task. */
void omp_threads_stop(void);

#endif
