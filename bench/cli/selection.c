#include "bench/cli/selection.h"

#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "models/data/sample_files.h"
#include "tensor.h"

enum { DEFAULT_SEED = 1 };

static bool parse_kinds(const struct arguments *arguments, kind_mask *kinds, struct cb_error *error)
{
    const char *word;
    for (size_t i = 0; (word = get_option_item(arguments, OPTION_KIND, i)); i++)
        if (!kind_mask_add(kinds, word, error))
            return false;
    /* A layer from --conv is selected whatever its operator. */
    if (!*kinds)
        *kinds = arguments->values[OPTION_CONV] ? kind_mask_get_all() : kind_mask_get_default();
    return true;
}

static bool matches_any_layer(const regex_t *filter, const struct network *network)
{
    for (size_t i = 0; i < network->count; i++)
        if (regexec(filter, network->layers[i].name, 0, nullptr, 0) == 0)
            return true;
    return false;
}

/* Compiles `pattern` between `prefix` and `suffix`. Returns nullptr on failure. */
static regex_t *compile_filter(const char *prefix, const char *pattern, const char *suffix,
                               struct cb_error *error)
{
    regex_t *filter = allocate(1, sizeof *filter);
    char *expression = text_format("%s%s%s", prefix, pattern, suffix);
    int code = regcomp(filter, expression, REG_EXTENDED | REG_NOSUB);
    free(expression);
    if (code == 0)
        return filter;
    char cause[128];
    regerror(code, filter, cause, sizeof cause);
    free(filter);
    cb_fail(error,
            "--filter '%.*s' is no extended regular expression, such as 'b0[1-4].*depthwise': %s",
            quoted_length(pattern), pattern, cause);
    return nullptr;
}

static bool parse_filter(const char *pattern, const struct network *network,
                         struct selection *selection, struct cb_error *error)
{
    if (!pattern)
        return true;
    selection->layer_filter = compile_filter("", pattern, "", error);
    if (!selection->layer_filter)
        return false;
    bool has_slash = strchr(pattern, '/');
    if (!has_slash && matches_any_layer(selection->layer_filter, network))
        return true;
    /* Without a slash it must match whole parts of the name: "16" must not select "f16". */
    selection->case_filter = has_slash ? compile_filter("", pattern, "", error)
                                       : compile_filter("(^|/)(", pattern, ")(/|$)", error);
    return selection->case_filter;
}

static void free_filter(regex_t *filter)
{
    if (filter)
        regfree(filter);
    free(filter);
}

static bool parse_dtypes(const struct arguments *arguments, const struct network *network,
                         struct selection *selection, struct cb_error *error)
{
    const char *word;
    unsigned seen = 0;
    selection->dtypes[0] = network->is_quantised ? network->dtype : CB_F16;
    selection->dtype_count = 1;
    for (size_t i = 0; (word = get_option_item(arguments, OPTION_DTYPE, i)); i++) {
        int dtype = name_find(dtype_names, word, "dtype", error);
        if (dtype < 0)
            return false;
        /* Two spellings of a type select it once. */
        if (seen >> dtype & 1)
            continue;
        selection->dtype_count = seen ? selection->dtype_count + 1 : 1;
        selection->dtypes[selection->dtype_count - 1] = (enum cb_dtype)dtype;
        seen |= 1u << dtype;
    }
    return true;
}

static bool parse_threads(const struct arguments *arguments, struct selection *selection,
                          struct cb_error *error)
{
    bool is_selected[MAX_THREAD_COUNT + 1] = {[1] = !arguments->values[OPTION_THREADS]};
    const char *word;
    for (size_t i = 0; (word = get_option_item(arguments, OPTION_THREADS, i)); i++) {
        long long threads;
        if (i == SELECTION_MAX_LIST)
            return cb_fail(error, "--threads takes at most %d counts", SELECTION_MAX_LIST);
        if (!parse_integer(OPTION_THREADS, word, 1, MAX_THREAD_COUNT, &threads, error))
            return false;
        is_selected[threads] = true;
    }
    for (size_t threads = 1; threads < COUNT_OF(is_selected); threads++)
        if (is_selected[threads])
            selection->threads[selection->thread_option_count++] = threads;
    return true;
}

/* The files of option `id` belong to the inputs or outputs in order. A layer that stands alone
 * takes one. */
static bool parse_port_files(const struct arguments *arguments, enum option_id id,
                             size_t port_count, const char **paths, struct cb_error *error)
{
    size_t count = json_array_size(arguments->values[id]), capacity = MAX(port_count, 1);
    if (count > capacity)
        return cb_fail(error, "--%s is given %zu times, but the model has %zu %s%s",
                       option_table[id].name, count, capacity,
                       id == OPTION_INPUT ? "input" : "output", capacity == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++)
        paths[i] = get_option_item(arguments, id, i);
    return true;
}

/* Reads them once here, so that a bad file is bad input rather than a failure of every case. */
static bool check_tensor_files(const struct network *network, struct selection *selection,
                               struct cb_error *error)
{
    struct data_spec data = selection->data;
    if (!data.files.inputs[0] && !data.files.weights && !data.files.bias && !data.files.expected[0])
        return true;
    if (!network->whole && network->count != 1)
        return cb_fail(
            error,
            "tensor files are for a whole network or a single convolution, and these %zu "
            "layers stand alone",
            network->count);
    if (data.files.expected[0] && network->count > 1 && !(selection->kinds >> KIND_NETWORK & 1))
        return cb_fail(error, "--expected is for the whole network, which --kind does not select");
    bool ok = true;
    for (size_t i = 0; ok && i < selection->dtype_count; i++) {
        struct workload workload = {};
        data.dtype = selection->dtypes[i];
        ok = network_is_model(network)
                 ? check_sample_files(network, &data, &selection->sample_count, error)
                 : workload_create(network, &data, &workload, error);
        workload_free(&workload);
    }
    return ok;
}

bool selection_parse(const struct arguments *arguments, const struct network *network,
                     struct selection *selection, struct cb_error *error)
{
    int cache = CACHE_WARM, layout = CB_NHWC;
    long long seed = DEFAULT_SEED;
    if (!parse_kinds(arguments, &selection->kinds, error) ||
        !parse_filter(get_option_value(arguments, OPTION_FILTER), network, selection, error) ||
        !parse_dtypes(arguments, network, selection, error) ||
        !parse_threads(arguments, selection, error) ||
        !parse_choice_option(arguments, OPTION_CACHE, &cache, error) ||
        !parse_choice_option(arguments, OPTION_LAYOUT, &layout, error) ||
        !parse_integer_option(arguments, OPTION_SEED, 0, INT64_MAX, &seed, error))
        return false;
    selection->cache = (enum cache_mode)cache;
    selection->data = (struct data_spec){
        .layout = (enum cb_layout)layout,
        .seed = (uint64_t)seed,
        .files = {.weights = get_option_value(arguments, OPTION_WEIGHTS),
                  .bias = get_option_value(arguments, OPTION_BIAS)},
    };
    struct tensor_files *files = &selection->data.files;
    return parse_port_files(arguments, OPTION_INPUT, network->input_count, files->inputs, error) &&
           parse_port_files(arguments, OPTION_EXPECTED, network->output_count, files->expected,
                            error) &&
           check_tensor_files(network, selection, error);
}

void selection_free(struct selection *selection)
{
    free_filter(selection->layer_filter);
    free_filter(selection->case_filter);
    free(selection->backends);
}

size_t selection_get_max_threads(const struct selection *selection)
{
    return selection->threads[selection->thread_option_count - 1];
}

bool reject_empty_selection(const struct arguments *arguments, const struct network *network,
                            const struct selection *selection, struct cb_error *error)
{
    char *names = nullptr;
    size_t shown = 0;
    for (; shown < network->count && (!names || strlen(names) < 160); shown++)
        if (selection->kinds >> op_get_kind(&network->layers[shown].op) & 1)
            text_append(&names, ", ", "%.*s", quoted_length(network->layers[shown].name),
                        network->layers[shown].name);
    const char *pattern = get_option_value(arguments, OPTION_FILTER);
    if (pattern && names)
        cb_fail(error, "--filter '%.*s' matches no case of the chosen kinds; the layers are %s%s",
                quoted_length(pattern), pattern, names,
                shown < network->count ? " and more (see `convbench list layers`)" : "");
    else
        cb_fail(error, "this network has no case of the chosen kinds and types (see `convbench "
                       "list layers --kind all`)");
    free(names);
    return false;
}
