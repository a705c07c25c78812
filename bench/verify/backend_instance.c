#include "bench/verify/backend_instance.h"

#include <errno.h>
#include <string.h>

#include "bench/verify/allocation.h"
#include "bench/verify/alternate_input.h"
#include "bench/verify/checked_call.h"
#include "bench/verify/guarded_buffer.h"
#include "bench/verify/winograd.h"
#include "tensor.h"

/* The margins differ by half a page, so that a load from an input and the store of its result do
 * not share their low address bits, which some cores take for a dependency. */
enum { INPUT_MARGIN_BYTES = 2048, OUTPUT_MARGIN_BYTES = 4096 };

struct instance_storage {
    /* All zero if the buffers are borrowed. */
    struct guarded_buffer inputs[CB_MAX_INPUTS], outputs[CB_MAX_OUTPUTS];
    uint64_t alternate_hashes[CB_MAX_INPUTS];
    struct cb_error park_error; /* empty unless `park` broke the calling convention */
};

uint8_t get_poison_byte(enum cb_dtype dtype)
{
    /* No byte is invalid for a quantised type: avoid the limits and the usual zero points. */
    return dtype_is_quantised(dtype) ? 0x5a : 0xff;
}

/* One-to-one in each argument, so a change to a single word always changes the hash. */
static uint64_t mix_word(uint64_t state, uint64_t word)
{
    uint64_t product = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return product << 29 | product >> 35;
}

static uint64_t hash_bytes(const uint8_t *data, size_t bytes)
{
    enum { LANES = 8 }; /* independent chains, which hide the multiplier's latency */
    size_t done = 0;
    uint64_t lanes[LANES] = {}, word;
    for (; done + sizeof lanes <= bytes; done += sizeof lanes) {
        for (size_t i = 0; i < LANES; i++) {
            memcpy(&word, data + done + i * sizeof word, sizeof word);
            lanes[i] = mix_word(lanes[i], word);
        }
    }
    uint64_t hash = bytes;
    for (size_t i = 0; i < LANES; i++)
        hash = mix_word(hash, lanes[i]);
    for (; done < bytes; done++)
        hash = mix_word(hash, data[done]);
    return hash;
}

static size_t get_output_bytes(const struct backend_instance *instance, size_t output)
{
    const struct cb_graph *graph = &instance->workload->graph;
    return tensor_get_bytes(
        cb_get_output_tensor(graph->ops[cb_get_output_op_index(graph, output)]));
}

static bool allocate_buffers(struct backend_instance *instance, enum guard_mode mode,
                             struct cb_error *error)
{
    const struct workload *workload = instance->workload;
    struct instance_storage *storage = instance->storage;

    /* An input's margins are poison, so that using their contents shows in the output. An
     * output's are not, so that writing such a result there shows too. */
    uint8_t poison = get_poison_byte(workload->graph.dtype);
    size_t overread = instance->backend->overread_bytes;
    size_t margin = mode == GUARD_AFTER ? overread : MAX(overread, INPUT_MARGIN_BYTES);
    for (size_t i = 0; i < COUNT_OF(workload->inputs); i++) {
        if (workload->input_bytes[i] &&
            !guarded_buffer_create(workload->input_bytes[i], margin, mode == GUARD_BEFORE, poison,
                                   &storage->inputs[i], error))
            return false;
        instance->buffers.inputs[i] = storage->inputs[i].data;
    }
    for (size_t i = 0; i < cb_get_output_count(&workload->graph); i++) {
        if (!guarded_buffer_create(get_output_bytes(instance, i), OUTPUT_MARGIN_BYTES, false, 0xa7,
                                   &storage->outputs[i], error))
            return false;
        instance->buffers.outputs[i] = storage->outputs[i].data;
    }
    return true;
}

static bool validate_choice(const struct workload *workload, struct cb_choice *choice,
                            struct cb_error *error)
{
    choice->kernel[sizeof choice->kernel - 1] = '\0';
    choice->isa[sizeof choice->isa - 1] = '\0';
    if ((unsigned)choice->accumulator > CB_ACCUMULATE_I32)
        return cb_fail(error, "prepare chose the unknown accumulator %d", choice->accumulator);
    if ((unsigned)choice->algorithm > CB_ALGORITHM_WINOGRAD)
        return cb_fail(error, "prepare chose the unknown algorithm %d", choice->algorithm);
    /* A prefix of a network may end before the first layer that the declaration applies to. */
    bool is_prefix = workload->graph.op_count < workload->network->count;
    return choice->algorithm == CB_ALGORITHM_DIRECT || is_prefix ||
           winograd_validate_declaration(&workload->graph, choice, error);
}

static enum outcome call_supports(const struct backend_instance *instance,
                                  const struct cb_target *target, struct cb_error *error)
{
    struct checked_call call = {"supports",
                                (void (*)(void))instance->backend->supports,
                                {&instance->workload->graph, target, error},
                                instance->pool};
    cb_fail(error, "declined and gave no reason");
    if (!make_checked_call(&call, error))
        return OUTCOME_FAILED;
    return call.result.flag ? OUTCOME_OK : OUTCOME_SKIPPED;
}

static enum outcome call_prepare(struct backend_instance *instance, const struct cb_target *target,
                                 struct cb_error *error)
{
    struct cb_choice *choice = &instance->choice;
    struct checked_call call = {
        "prepare",
        (void (*)(void))instance->backend->prepare,
        {&instance->workload->graph, &instance->buffers, target, choice, error},
        instance->pool};
    cb_fail(error, "prepare failed and gave no reason");
    errno = 0;
    bool ok = make_checked_call(&call, error);
    instance->state = call.result.pointer;
    instance->setup_ns = call.duration_ns;
    if (!ok)
        return OUTCOME_FAILED;
    if (!instance->state)
        return errno == ENOMEM ? OUTCOME_NO_MEMORY : OUTCOME_FAILED;

    return validate_choice(instance->workload, choice, error) ? OUTCOME_OK : OUTCOME_FAILED;
}

/* `call_name` is one of the functions that take only the state. */
static bool call_with_state(const struct backend_instance *instance, const char *call_name,
                            void (*function)(void *state), struct cb_error *error)
{
    struct checked_call call = {
        call_name, (void (*)(void))function, {instance->state}, instance->pool};
    return make_checked_call(&call, error);
}

static enum outcome open_instance(const struct cb_backend *backend, const struct workload *workload,
                                  const struct cb_target *target, const struct cb_buffers *borrowed,
                                  enum guard_mode mode, struct backend_instance *instance,
                                  struct cb_error *error)
{
    bool quantised = dtype_is_quantised(workload->graph.dtype);
    *instance = (struct backend_instance){
        .backend = backend,
        .workload = workload,
        .buffers = borrowed ? *borrowed : (struct cb_buffers){.size = sizeof instance->buffers},
        .choice = {.size = sizeof instance->choice,
                   .accumulator = quantised ? CB_ACCUMULATE_I32 : CB_ACCUMULATE_F32},
        .pool = target->pool,
    };
    enum outcome outcome = call_supports(instance, target, error);
    if (outcome != OUTCOME_OK)
        return outcome;
    if (!(instance->storage = allocate_array(1, sizeof *instance->storage, error)))
        return OUTCOME_NO_MEMORY;
    *instance->storage = (struct instance_storage){};
    outcome = borrowed || allocate_buffers(instance, mode, error)
                  ? call_prepare(instance, target, error)
                  : OUTCOME_NO_MEMORY;
    if (outcome != OUTCOME_OK) {
        backend_instance_close(instance);
        return outcome;
    }
    if (!borrowed) {
        backend_instance_load_inputs(instance, INPUT_PRIMARY);
        backend_instance_poison_output(instance);
    }
    error->text[0] = '\0';
    return OUTCOME_OK;
}

enum outcome backend_instance_open(const struct cb_backend *backend,
                                   const struct workload *workload, const struct cb_target *target,
                                   const struct cb_buffers *borrowed,
                                   struct backend_instance *instance, struct cb_error *error)
{
    return open_instance(backend, workload, target, borrowed, GUARD_DISTANT, instance, error);
}

enum outcome backend_instance_open_guarded(const struct cb_backend *backend,
                                           const struct workload *workload,
                                           const struct cb_target *target, enum guard_mode mode,
                                           struct backend_instance *instance,
                                           struct cb_error *error)
{
    return open_instance(backend, workload, target, nullptr, mode, instance, error);
}

void backend_instance_load_inputs(struct backend_instance *instance, enum input_set input_set)
{
    const struct workload *workload = instance->workload;
    instance->input_set = input_set;
    for (size_t i = 0; i < COUNT_OF(workload->inputs); i++) {
        if (!workload->input_bytes[i])
            continue;
        void *buffer = (void *)instance->buffers.inputs[i];
        if (input_set == INPUT_ALTERNATE) {
            fill_alternate_input(workload, (int)i, buffer);
            instance->storage->alternate_hashes[i] = hash_bytes(buffer, workload->input_bytes[i]);
        } else if (buffer != workload->inputs[i]) {
            memcpy(buffer, workload->inputs[i], workload->input_bytes[i]);
        }
    }
}

static bool check_park_error(const struct backend_instance *instance, struct cb_error *error)
{
    const char *text = instance->storage->park_error.text;
    return !*text || cb_fail(error, "%s", text);
}

enum outcome backend_instance_run(const struct backend_instance *instance, struct cb_error *error)
{
    struct checked_call call = {"run",
                                (void (*)(void))instance->backend->run,
                                {instance->state},
                                instance->pool,
                                .keep_pool_awake = true};
    bool ok = check_park_error(instance, error) && make_checked_call(&call, error) &&
              (call.result.flag || cb_fail(error, "the backend failed to run"));
    return ok ? OUTCOME_OK : OUTCOME_FAILED;
}

void backend_instance_park(const struct backend_instance *instance)
{
    if (instance->backend->park)
        call_with_state(instance, "park", instance->backend->park, &instance->storage->park_error);
}

void backend_instance_poison_output(const struct backend_instance *instance)
{
    const struct cb_graph *graph = &instance->workload->graph;
    for (size_t i = 0; i < cb_get_output_count(graph); i++)
        memset(instance->buffers.outputs[i], get_poison_byte(graph->dtype),
               get_output_bytes(instance, i));
}

static bool is_input_intact(const struct backend_instance *instance, size_t index)
{
    const struct guarded_buffer *buffer = &instance->storage->inputs[index];
    if (instance->input_set == INPUT_PRIMARY)
        return memcmp(buffer->data, instance->workload->inputs[index], buffer->bytes) == 0;
    return hash_bytes(buffer->data, buffer->bytes) == instance->storage->alternate_hashes[index];
}

/* `kind` is "input" or "output". Messages number every buffer but the first. */
static bool check_buffer(const struct guarded_buffer *buffer, const char *kind, size_t index,
                         bool is_intact, struct cb_error *error)
{
    char name[32];
    if (index > 0)
        snprintf(name, sizeof name, "%s at index %zu", kind, index);
    return guarded_buffer_check_margins(buffer, index ? name : kind, error) &&
           (is_intact || cb_fail(error, "wrote into the %s", index ? name : kind));
}

bool backend_instance_check_guards(const struct backend_instance *instance, struct cb_error *error)
{
    const struct instance_storage *storage = instance->storage;
    for (size_t i = 0; i < COUNT_OF(instance->workload->inputs); i++)
        if (storage->inputs[i].data &&
            !check_buffer(&storage->inputs[i], "input", i, is_input_intact(instance, i), error))
            return false;
    for (size_t i = 0; i < CB_MAX_OUTPUTS && storage->outputs[i].data; i++)
        if (!check_buffer(&storage->outputs[i], "output", i, true, error))
            return false;
    return true;
}

uint64_t backend_instance_hash_output(const struct backend_instance *instance)
{
    uint64_t hash = hash_bytes(instance->buffers.outputs[0], get_output_bytes(instance, 0));
    for (size_t i = 1; i < cb_get_output_count(&instance->workload->graph); i++)
        hash =
            mix_word(hash, hash_bytes(instance->buffers.outputs[i], get_output_bytes(instance, i)));
    return hash;
}

bool backend_instance_release(struct backend_instance *instance, struct cb_error *error)
{
    struct instance_storage *storage = instance->storage;
    if (!storage)
        return true;
    bool ok =
        !instance->state || call_with_state(instance, "release", instance->backend->release, error);
    ok &= check_park_error(instance, error);
    for (size_t i = 0; i < CB_MAX_INPUTS; i++)
        guarded_buffer_free(&storage->inputs[i]);
    for (size_t i = 0; i < CB_MAX_OUTPUTS; i++)
        guarded_buffer_free(&storage->outputs[i]);
    free(storage);
    instance->state = nullptr;
    instance->storage = nullptr;
    return ok;
}

void backend_instance_close(struct backend_instance *instance)
{
    backend_instance_release(instance, &(struct cb_error){});
}
