/* The cases of a job: every selected layer in every variant. */
#ifndef BENCH_RESULTS_PLAN_H
#define BENCH_RESULTS_PLAN_H

#include <regex.h>

#include "bench/results/machine.h"
#include "bench/results/sweep.h"
#include "models/data/workload.h"
#include "models/names.h"

/* The value of bench_case.layer for the network as one graph. */
#define WHOLE_NETWORK SIZE_MAX

enum cache_mode { CACHE_WARM, CACHE_COLD, CACHE_NETWORK };

/* Indexed by enum cache_mode, and terminated by nullptr. */
extern const char *const cache_names[];

/* A backend, and the kernel that it is asked to use. */
struct backend_spec {
    const char *name;
    const char *kernel;      /* nullptr for its own choice */
    bool is_from_kernel_all; /* named in its cases, and omitted where it does not fit */
    bool is_f32_baseline;    /* a peer that also runs in f32, only for the lead over it */
};

enum { SELECTION_MAX_LIST = 16 };

struct selection {
    size_t backend_count;
    struct backend_spec *backends;
    size_t dtype_count;
    enum cb_dtype dtypes[SELECTION_MAX_LIST];
    size_t thread_option_count;
    size_t threads[SELECTION_MAX_LIST];
    kind_mask kinds;       /* a bit for each layer_kind */
    regex_t *layer_filter; /* a case matches this with its layer's name; nullptr selects all */
    regex_t *case_filter;  /* or this, if set, with its full name */
    enum cache_mode cache;
    struct data_spec data;   /* except for its dtype */
    size_t sample_count;     /* in the input files of a model; else 0 */
    bool has_version_1_side; /* of `ab`: it reads only format version 1 of network files */
    struct sweep sweep;
    double rate_hz; /* of --rate; 0 for back-to-back calls */
};

/* Everything that defines a case, except for its layer. */
struct variant {
    struct cpu_target *cpu_target;
    enum cb_dtype dtype;
    size_t threads;
    const struct backend_spec *backend;
    const struct network *network; /* the plan's, or that of its sweep point */
    size_t sweep_index;            /* 0 without a sweep */
};

struct bench_case {
    const struct variant *variant;
    size_t layer; /* or WHOLE_NETWORK */
};

/* Cases are in the order of the report: by CPU target, dtype, threads, sweep point, layer and
 * backend. */
struct plan {
    const struct network *network; /* under --sweep, a case's shapes are in variant->network */
    const struct selection *selection;
    size_t variant_count;
    struct variant *variants;
    size_t count;
    struct bench_case *cases;
};

/* Borrows its arguments. The plan may be empty. */
void plan_create(const struct network *network, const struct selection *selection,
                 struct machine *machine, struct plan *plan);
void plan_free(struct plan *plan);

/* 1 without a sweep. */
size_t count_plan_networks(const struct plan *plan);

/* MODEL/LAYER/BACKEND/DTYPE and what is not the default, for the caller to free. */
char *format_case_name(const struct plan *plan, const struct variant *variant, const char *layer,
                       const char *backend);

/* Whether the case runs a model on its own weights and inputs. One of a single layer has that
 * layer's name. */
bool is_case_whole_model(const struct bench_case *item);

const char *get_case_layer_name(const struct plan *plan, const struct bench_case *item);
enum layer_kind get_case_kind(const struct plan *plan, const struct bench_case *item);
enum { CLASS_SIZE = 48 };
void format_case_class(const struct plan *plan, const struct bench_case *item,
                       char text[CLASS_SIZE]);

/* As papers count them, padding included. */
uint64_t get_case_macs(const struct plan *plan, const struct bench_case *item);
/* The arithmetic and memory traffic that no kernel with this `choice` can avoid. */
struct roofline_work get_case_work(const struct plan *plan, const struct bench_case *item,
                                   const struct cb_choice *choice);

#endif
