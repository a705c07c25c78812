#include "bench/results/plan.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "tensor.h"

const char *const cache_names[] = {"warm", "cold", "network", nullptr};

bool is_case_whole_model(const struct bench_case *item)
{
    const struct network *network = item->variant->network;
    return network_is_model(network) && (item->layer == WHOLE_NETWORK || network->count == 1);
}

const char *get_case_layer_name(const struct plan *, const struct bench_case *item)
{
    return item->layer == WHOLE_NETWORK ? kind_names[KIND_NETWORK]
                                        : item->variant->network->layers[item->layer].name;
}

enum layer_kind get_case_kind(const struct plan *, const struct bench_case *item)
{
    return item->layer == WHOLE_NETWORK
               ? KIND_NETWORK
               : op_get_kind(&item->variant->network->layers[item->layer].op);
}

void format_case_class(const struct plan *, const struct bench_case *item, char text[CLASS_SIZE])
{
    if (item->layer == WHOLE_NETWORK)
        snprintf(text, CLASS_SIZE, "%s", kind_names[KIND_NETWORK]);
    else
        op_format_class(&item->variant->network->layers[item->layer].op, text, CLASS_SIZE);
}

uint64_t get_case_macs(const struct plan *, const struct bench_case *item)
{
    if (item->layer != WHOLE_NETWORK)
        return op_count_macs(&item->variant->network->layers[item->layer].op);
    uint64_t macs = 0;
    for (size_t i = 0; i < item->variant->network->count; i++)
        macs += op_count_macs(&item->variant->network->layers[i].op);
    return macs;
}

/* The multiplications that Winograd's algorithm saves on `op`; 0 if it does not apply. */
static uint64_t count_winograd_saving(const struct cb_op *op, const struct cb_choice *choice)
{
    const struct cb_conv *conv = &op->conv;
    if (op->type != CB_CONV || conv->stride_h * conv->stride_w != 1)
        return 0;
    double share = (double)(choice->tile_h + conv->kernel_h - 1) /
                   (choice->tile_h * conv->kernel_h) * (choice->tile_w + conv->kernel_w - 1) /
                   (choice->tile_w * conv->kernel_w);
    return (uint64_t)((1 - share) * (double)op_count_unpadded_macs(op));
}

struct roofline_work get_case_work(const struct plan *plan, const struct bench_case *item,
                                   const struct cb_choice *choice)
{
    const struct variant *variant = item->variant;
    bool is_whole = item->layer == WHOLE_NETWORK;
    const struct layer *layers = &item->variant->network->layers[is_whole ? 0 : item->layer];
    size_t layer_count = is_whole ? item->variant->network->count : 1;
    struct layer_work work = is_whole ? network_count_work(variant->network, variant->dtype)
                                      : layer_count_work(layers, variant->dtype);
    for (size_t i = 0; choice->algorithm == CB_ALGORITHM_WINOGRAD && i < layer_count; i++)
        work.macs -= count_winograd_saving(&layers[i].op, choice);
    return (struct roofline_work){
        .macs = work.macs,
        .bytes = work.bytes,
        .dtype = variant->dtype,
        .accumulator = choice->accumulator,
        .threads = variant->threads,
        .cold = plan->selection->cache == CACHE_COLD,
        .output_bytes = work.output_bytes,
    };
}

char *format_case_name(const struct plan *plan, const struct variant *variant, const char *layer,
                       const char *backend)
{
    const struct selection *selection = plan->selection;
    char threads[32] = "", cpu[32] = "", cache[32] = "", layout[32] = "";
    if (variant->threads > 1)
        snprintf(threads, sizeof threads, "/threads:%zu", variant->threads);
    if (!variant->cpu_target->is_default)
        snprintf(cpu, sizeof cpu, "/cpu:%s", variant->cpu_target->cpu_selection->cluster->name);
    if (selection->cache != CACHE_WARM)
        snprintf(cache, sizeof cache, "/cache:%s", cache_names[selection->cache]);
    if (selection->data.layout != CB_NHWC)
        snprintf(layout, sizeof layout, "/layout:%s", layout_names[selection->data.layout]);
    bool named = variant->backend->is_from_kernel_all;
    char *name = text_format("%s/%s/%s/%s%s%s%s%s%s%s", plan->network->name, layer, backend,
                             dtype_names[variant->dtype], threads, cpu, cache, layout,
                             named ? "/kernel:" : "", named ? variant->backend->kernel : "");
    if (selection->sweep.field)
        text_append(&name, "/", "%s:%s", selection->sweep.field,
                    selection->sweep.points[variant->sweep_index].value);
    if (selection->rate_hz > 0)
        text_append(&name, "/", "rate:%g", selection->rate_hz);
    return name;
}

static bool matches_filter(const struct plan *plan, const struct bench_case *item)
{
    const struct selection *selection = plan->selection;
    const char *layer = get_case_layer_name(plan, item);
    if (!selection->layer_filter || regexec(selection->layer_filter, layer, 0, nullptr, 0) == 0)
        return true;
    if (!selection->case_filter)
        return false;
    char *name = format_case_name(plan, item->variant, layer, item->variant->backend->name);
    bool matches = regexec(selection->case_filter, name, 0, nullptr, 0) == 0;
    free(name);
    return matches;
}

static bool is_selected(const struct plan *plan, const struct bench_case *item)
{
    const struct network *network = item->variant->network;
    bool whole = item->layer == WHOLE_NETWORK;
    if (whole &&
        (!network->whole || network->count == 1 || item->variant->backend->is_from_kernel_all))
        return false;
    kind_mask kinds = plan->selection->kinds;
    return ((kinds >> get_case_kind(plan, item) & 1) ||
            (is_case_whole_model(item) && (kinds >> KIND_NETWORK & 1))) &&
           matches_filter(plan, item);
}

/* For one CPU target, dtype, thread count and network. */
static void add_network_cases(struct plan *plan, struct variant variant)
{
    const struct selection *selection = plan->selection;
    const struct variant *first = &plan->variants[plan->variant_count];
    for (size_t i = 0; i < selection->backend_count; i++) {
        variant.backend = &selection->backends[i];
        plan->variants[plan->variant_count] = variant;
        if (variant.backend->is_f32_baseline)
            plan->variants[plan->variant_count].dtype = CB_F32;
        plan->variant_count++;
    }
    size_t layers = plan->network->count;
    for (size_t layer = 0; layer <= layers; layer++) {
        for (size_t i = 0; i < selection->backend_count; i++) {
            struct bench_case item = {first + i, layer < layers ? layer : WHOLE_NETWORK};
            if (is_selected(plan, &item))
                plan->cases[plan->count++] = item;
        }
    }
}

size_t count_plan_networks(const struct plan *plan)
{
    return MAX(plan->selection->sweep.point_count, 1);
}

/* For one CPU target, dtype and thread count. */
static void add_section(struct plan *plan, struct variant variant)
{
    const struct sweep *sweep = &plan->selection->sweep;
    for (size_t i = 0; i < count_plan_networks(plan); i++) {
        variant.network = sweep->field ? &sweep->points[i].network : plan->network;
        variant.sweep_index = i;
        add_network_cases(plan, variant);
    }
}

void plan_create(const struct network *network, const struct selection *selection,
                 struct machine *machine, struct plan *plan)
{
    size_t variants = machine->cpu_selections.count * selection->dtype_count *
                      selection->thread_option_count * selection->backend_count *
                      MAX(selection->sweep.point_count, 1);
    *plan = (struct plan){
        .network = network,
        .selection = selection,
        .variants = allocate(variants, sizeof *plan->variants),
        .cases = allocate(variants * (network->count + 1), sizeof *plan->cases),
    };
    for (struct cpu_target *cpu_target = machine->cpu_targets;
         cpu_target < machine->cpu_targets + machine->cpu_selections.count; cpu_target++)
        for (size_t dtype = 0; dtype < selection->dtype_count; dtype++)
            for (size_t i = 0; i < selection->thread_option_count; i++)
                if (selection->threads[i] <= cpu_target->cpu_selection->cpu_count)
                    add_section(plan, (struct variant){cpu_target, selection->dtypes[dtype],
                                                       selection->threads[i]});
}

void plan_free(struct plan *plan)
{
    free(plan->cases);
    free(plan->variants);
    *plan = (struct plan){};
}
