/* The onnxruntime backend: a graph as one session on the CPU execution provider. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/backends/arena.h"
#include "bench/backends/build_id.h"
#include "bench/backends/library_origin.h"
#include "bench/backends/onnxruntime/environment.h"
#include "bench/backends/onnxruntime/export.h"
#include "bench/backends/onnxruntime/operators.h"

/* The library's own allocator pads each tensor for its integer GEMM. */
enum { OVERREAD_BYTES = 32 };

/* The inputs or the outputs of a session. */
struct bindings {
    size_t count;
    const char *names[CB_MAX_OUTPUTS];
    OrtValue *values[CB_MAX_OUTPUTS];
    uint8_t *buffers[CB_MAX_OUTPUTS];
    size_t byte_counts[CB_MAX_OUTPUTS];
    uint8_t *flipped_copies[CB_MAX_OUTPUTS]; /* what `values` refer to if the model flips signs */
};

struct plan {
    struct exported_model model;
    OrtEnv *environment;
    OrtSession *session;
    struct bindings inputs, outputs;
};

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    if (target->features_capped)
        return cb_fail(reason, "ONNX Runtime cannot be limited to the instruction set of --isa");
    for (size_t i = 0; i < graph->op_count; i++)
        if (!operator_is_supported(graph->ops[i]->type))
            return op_type_decline(graph->ops[i]->type, reason);
    return graph_check_uniform_dtype(graph, reason);
}

/* Saves the optimised model to the file `optimised_fd`, unless that is negative. */
static bool create_session(struct plan *plan, int optimised_fd, struct cb_error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", optimised_fd);
    OrtSessionOptions *options = nullptr;
    bool ok =
        check_ort_status(ort->CreateSessionOptions(&options), error) &&
        check_ort_status(ort->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL), error) &&
        check_ort_status(ort->DisablePerSessionThreads(options), error) &&
        (optimised_fd < 0 ||
         check_ort_status(ort->SetOptimizedModelFilePath(options, path), error)) &&
        check_ort_status(ort->CreateSessionFromArray(plan->environment, plan->model.data,
                                                     plan->model.length, options, &plan->session),
                         error);
    ort->ReleaseSessionOptions(options);
    return ok;
}

/* Names the kernel after the nodes of the optimised model in the file `fd`. */
static void read_kernel_name(int fd, struct cb_choice *choice)
{
    size_t length = (size_t)lseek(fd, 0, SEEK_END);
    uint8_t *data = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return;
    onnx_list_op_types((struct protobuf_span){data, data + length}, choice->kernel,
                       sizeof choice->kernel);
    munmap(data, length);
}

static bool bind_ports(const struct exported_model *model, const struct model_port *ports,
                       void *const *buffers, size_t port_count, struct bindings *bindings,
                       struct cb_error *error)
{
    OrtMemoryInfo *memory = nullptr;
    bool ok = check_ort_status(
        ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory), error);
    for (size_t i = 0; ok && i < port_count; i++) {
        if (!ports[i].name[0])
            continue;
        size_t index = bindings->count++;
        size_t byte_count = onnx_get_byte_count(model->type, ports[i].shape);
        bindings->names[index] = ports[i].name;
        bindings->byte_counts[index] = byte_count;
        void *data = bindings->buffers[index] = buffers[i];
        if (model->flips_sign)
            data = bindings->flipped_copies[index] = tensor_allocate(byte_count + OVERREAD_BYTES);
        ok = (data || cb_fail(error, "out of memory")) &&
             check_ort_status(ort->CreateTensorWithDataAsOrtValue(
                                  memory, data, byte_count, ports[i].shape.values,
                                  ports[i].shape.count, (ONNXTensorElementDataType)model->type,
                                  &bindings->values[index]),
                              error);
    }
    ort->ReleaseMemoryInfo(memory);
    return ok;
}

static void release_bindings(struct bindings *bindings)
{
    for (size_t i = 0; i < bindings->count; i++) {
        ort->ReleaseValue(bindings->values[i]);
        free(bindings->flipped_copies[i]);
    }
}

static void release(void *state)
{
    struct plan *plan = state;
    environment_resume();
    release_bindings(&plan->inputs);
    release_bindings(&plan->outputs);
    ort->ReleaseSession(plan->session);
    if (plan->environment)
        environment_release();
    free(plan);
}

/* Only with NEON FP16 does the library compute in FP16. Elsewhere it converts to FP32. */
static enum cb_accumulator get_accumulator(enum cb_dtype dtype, uint32_t features)
{
    if (dtype_is_quantised(dtype))
        return CB_ACCUMULATE_I32;
    return dtype == CB_F16 && features & CB_NEON_FP16 ? CB_ACCUMULATE_F16 : CB_ACCUMULATE_F32;
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    if (!supports(graph, target, error) || !load_ort_api(error))
        return nullptr;
    struct plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        cb_fail(error, "out of memory");
        return nullptr;
    }
    choice->accumulator = get_accumulator(graph->dtype, target->features);
    snprintf(choice->kernel, sizeof choice->kernel, "session");

    struct exported_model *model = &plan->model;
    int optimised_fd = graph->op_count == 1 ? (int)syscall(SYS_memfd_create, "optimised", 0) : -1;
    bool ok =
        export_graph(graph, model, error) &&
        (plan->environment = environment_acquire(target, error)) &&
        create_session(plan, optimised_fd, error) &&
        bind_ports(model, model->inputs, (void *const *)buffers->inputs, CB_MAX_INPUTS,
                   &plan->inputs, error) &&
        bind_ports(model, model->outputs, buffers->outputs, CB_MAX_OUTPUTS, &plan->outputs, error);
    free(model->data);
    model->data = nullptr;
    if (optimised_fd >= 0) {
        read_kernel_name(optimised_fd, choice);
        close(optimised_fd);
    }
    if (!ok)
        release(plan);
    return ok ? plan : nullptr;
}

static void flip_signs(uint8_t *restrict destination, const uint8_t *restrict source, size_t count)
{
    for (size_t i = 0; i < count; i++)
        destination[i] = source[i] ^ 0x80;
}

static bool run(void *state)
{
    struct plan *plan = state;
    struct bindings *inputs = &plan->inputs, *outputs = &plan->outputs;
    environment_resume();
    for (size_t i = 0; plan->model.flips_sign && i < inputs->count; i++)
        flip_signs(inputs->flipped_copies[i], inputs->buffers[i], inputs->byte_counts[i]);
    OrtStatus *status =
        ort->Run(plan->session, nullptr, inputs->names, (const OrtValue *const *)inputs->values,
                 inputs->count, outputs->names, outputs->count, outputs->values);
    if (status) {
        ort->ReleaseStatus(status);
        return false;
    }
    for (size_t i = 0; plan->model.flips_sign && i < outputs->count; i++)
        flip_signs(outputs->buffers[i], outputs->flipped_copies[i], outputs->byte_counts[i]);
    return true;
}

static void park(void *)
{
    environment_park();
}

static const char *get_library_version(void)
{
    static char text[192];
    const OrtApiBase *base = OrtGetApiBase();
    struct loaded_object library = {};
    loaded_object_at((uintptr_t)base->GetApi, &library);
    snprintf(text, sizeof text, "%s (%s, build %s)", base->GetVersionString(),
             get_library_origin((uintptr_t)base->GetApi).text, library.id);
    return text;
}

const struct cb_backend convbench_backend = {
    .size = sizeof convbench_backend,
    .version = CB_INTERFACE_VERSION,
    .name = "onnxruntime",
    .overread_bytes = OVERREAD_BYTES,
    .role = CB_ROLE_PEER,
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
    .library_version = get_library_version,
    .park = park,
};
