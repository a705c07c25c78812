#ifndef BENCH_WORKER_REMAP_TEXT_H
#define BENCH_WORKER_REMAP_TEXT_H

/* Copies this process's code to private physical pages, where the system allows it.
 *
 * Otherwise all workers of one executable share its pages in the page cache, and with them a bias
 * that no number of workers averages out: two copies of one file differed by 3% on a layer. */
void remap_text(void);

#endif
