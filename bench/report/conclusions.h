/* The sentences of a summary, which the terminal and the page both show. */
#ifndef BENCH_REPORT_CONCLUSIONS_H
#define BENCH_REPORT_CONCLUSIONS_H

#include <jansson.h>

/* Sets `title` and `conclusions` from the figures of `summary`. A conclusion has a `topic` and a
 * `text`. */
void add_conclusions(json_t *summary, const json_t *context);

#endif
