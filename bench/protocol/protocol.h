/* The messages between the parent and a worker: one line of JSON each way, over stdin and stdout.
 *
 * After `start`, a worker handles one case at a time: `open`, then any of `verify`, `time`, `count`
 * and `trace`, then `close`. A reply that is not ok closes the case.
 *
 * `ab` drives other builds, so unknown keys are ignored and keys marked "optional" may be absent.
 * Any other change needs a new PROTOCOL_VERSION. */
#ifndef BENCH_PROTOCOL_PROTOCOL_H
#define BENCH_PROTOCOL_PROTOCOL_H

#include "bench/host/core_probe.h"
#include "bench/outcome.h"
#include "bench/verify/check.h"
#include "models/data/tensor_scales.h"

enum { PROTOCOL_VERSION = 1, MAX_LOOP_COUNT = 16 };

/* The value of case_request.layer for a graph that runs by itself. */
#define STANDALONE_GRAPH SIZE_MAX

enum request_type {
    REQUEST_START,
    REQUEST_DESCRIBE,
    REQUEST_OPEN,
    REQUEST_VERIFY,
    REQUEST_TIME,
    REQUEST_COUNT,
    REQUEST_TRACE,
    REQUEST_CLOSE,
    REQUEST_TYPE_COUNT,
};

/* The `start` request. A worker without CPUs can only answer `describe`. */
struct worker_config {
    size_t cpu_count;
    int cpus[MAX_THREAD_COUNT];
    uint32_t features;
    bool features_capped;
    uint32_t midr;
    bool has_core_model; /* optional */
    struct core_model core_model;
    bool remap_text;     /* see bench/worker/remap_text.h */
    json_t *plugins;     /* an array of paths */
    json_t *modules;     /* optional: by backend name, the path of a module that replaces it */
    const char *backend; /* optional: loaded now, so that the code ID covers it */
};

/* Shows that each timed iteration reads its input. Before each one the worker flips bits in
 * `word_count` 32-bit words of the first input, and the output word must then change. */
struct input_probe {
    size_t input_word, word_count; /* word_count 0: there is no probe */
    bool has_output_word;          /* false if no output depends enough on these input words */
    size_t output_word;
};

/* Hashes of the outputs that the oracle accepted. */
struct output_hashes {
    uint64_t primary;
    bool has_alternate; /* optional */
    uint64_t alternate;
};

/* The `open` request. */
struct case_request {
    json_t *network; /* as in a network file; nullptr for the previous one */
    size_t layer;    /* timed while the whole network runs layer by layer; or STANDALONE_GRAPH */
    const char *backend;
    const char *kernel; /* or nullptr */
    size_t threads;
    bool cold;
    bool needs_new_pages;     /* optional: see guarded_buffer_retire_spares */
    struct data_spec data;    /* without its ranges */
    json_t *ranges;           /* optional: from encode_ranges */
    struct input_probe probe; /* optional: from the reply to `verify` */
};

/* `warmup_count` untimed iterations, then `loop_count` timed loops of `iteration_count` each. */
struct timing_params {
    int64_t warmup_count, iteration_count, loop_count;
    bool report_quickest; /* report the quickest loop instead of the median one */
    bool is_retake;       /* optional: the previous timing of this case was rejected */
};

/* Strings and JSON values are borrowed; after decoding, from the message. */
struct request {
    enum request_type type;
    const struct worker_config *config; /* start */
    struct case_request open;           /* open */
    int64_t call_count; /* verify, optional: checked calls before the input changes */
    bool is_traced; /* verify, optional: start from the output that `trace` left; omit the checks
                     * that only matter to timing, and the one-sign inputs, which take minutes
                     * under an emulator */
    struct timing_params timing; /* time, count, trace */
    const char *counters;        /* count: event names, or nullptr for the default ones */
    struct output_hashes hashes; /* close */
};

struct timing {
    double real_ns, cpu_ns;  /* of one iteration */
    int first_cpu, last_cpu; /* where the timing began and ended */
    /* The rest is optional. */
    bool pool_migrated; /* another thread of the pool was off its CPU */
    bool never_blocked; /* so all time off the CPU was preemption */
    bool is_buffered;   /* from a network iteration that an earlier request ran */
};

struct reply {
    enum outcome outcome;
    struct cb_error reason;      /* unless ok */
    bool has_background_threads; /* optional: a backend has started threads or processes */
    struct cb_choice choice;     /* open */
    double setup_ns;             /* open */
    struct accuracy accuracy;    /* verify */
    struct output_hashes hashes; /* verify */
    struct input_probe probe;    /* verify, optional */
    struct timing timing;        /* time */
    /* start: the ID of the loaded code. verify, optional: a row's "accuracy". describe: see
     * bench/worker/description.h. count: "counts" per iteration and "missing" reasons, by event.
     * trace: see bench/worker/tracer.h. */
    json_t *details;
};

/* Each returns a new message. */
json_t *encode_request(const struct request *request);
json_t *encode_reply(enum request_type type, const struct reply *reply);

/* A start request fills in `config`. */
bool decode_request(json_t *message, struct request *request, struct worker_config *config,
                    struct cb_error *error);
bool decode_reply(enum request_type type, json_t *message, struct reply *reply,
                  struct cb_error *error);

/* A new list of the minimum and the maximum of each range. */
json_t *encode_ranges(const struct value_range *ranges, size_t count);
/* Fails unless `list` has `count` ranges. */
bool decode_ranges(const json_t *list, struct value_range *ranges, size_t count,
                   struct cb_error *error);

/* Frees `message` and returns it as one line, which the caller frees. */
char *format_message(json_t *message);
/* Returns nullptr unless `text` is a message of PROTOCOL_VERSION. */
json_t *parse_message(const char *text, size_t length, struct cb_error *error);

#endif
