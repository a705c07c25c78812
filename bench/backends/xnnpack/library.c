#include "bench/backends/xnnpack/library.h"

#include <cpuinfo.h>
#include <dlfcn.h>
#include <string.h>

#include "bench/backends/build_id.h"
#include "bench/backends/xnnpack/kernel_name.h"

/* Written at build time by version.py. The origin is a date and a compiler; the others may be
 * empty. */
extern const char xnnpack_linked_version[], xnnpack_linked_origin[], xnnpack_linked_id[];

/* XNNPACK has no switch for instruction sets, but it asks cpuinfo only once, in xnn_initialize. The
 * mask is an allowlist, because every release of cpuinfo knows more extensions. */
#if defined(__x86_64__)

typedef struct cpuinfo_x86_isa cpu_features;

static cpu_features mask_features(cpu_features detected, uint32_t features)
{
    cpu_features masked = {.sse3 = detected.sse3,
                           .ssse3 = detected.ssse3,
                           .sse4_1 = detected.sse4_1,
                           .sse4_2 = detected.sse4_2};
    masked.avx = masked.avx2 = masked.fma3 = masked.f16c = features & CB_AVX2;
    masked.avx512f = masked.avx512bw = masked.avx512dq = masked.avx512vl = features & CB_AVX512;
    return masked;
}

#else

typedef struct cpuinfo_arm_isa cpu_features;

static cpu_features mask_features(cpu_features detected, uint32_t features)
{
    /* An older cpuinfo has no field for SME, so that set leaves the library unrestricted. */
    if (features & CB_SME)
        return detected;
    return (cpu_features){.fp16arith = detected.fp16arith && features & CB_NEON_FP16};
}

#endif

/* A shared XNNPACK may contain a hidden copy of cpuinfo, which the mask does not reach. */
static bool has_hidden_cpuinfo(void)
{
    struct loaded_object library;
    if (!XNNPACK_SHARED || !loaded_object_at((uintptr_t)xnn_initialize, &library))
        return false;
    void *handle = dlopen(library.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return false;
    bool is_hidden = !dlsym(handle, "cpuinfo_isa");
    dlclose(handle);
    return is_hidden;
}

bool xnnpack_initialise(const struct cb_target *target, struct cb_error *error)
{
    static bool is_initialised;
    if (is_initialised)
        return true;
    if (!cpuinfo_initialize())
        return cb_fail(error, "XNNPACK cannot start, because cpuinfo cannot read this CPU");
    if (target->features_capped && has_hidden_cpuinfo())
        return cb_fail(error, "--isa cannot limit this XNNPACK, which has a hidden copy of "
                              "cpuinfo; use a static build");
    cpu_features detected = cpuinfo_isa;
    if (target->features_capped)
        cpuinfo_isa = mask_features(detected, target->features);
    is_initialised = xnnpack_check_status(xnn_initialize(&watched_allocator), "start", error);
    cpuinfo_isa = detected;
    return is_initialised;
}

const char *xnnpack_get_version(void)
{
    static char text[192];
    const char *version = xnnpack_linked_version, *id = xnnpack_linked_id;
    /* A shared library may have been replaced since the build. */
    struct loaded_object library;
    if (XNNPACK_SHARED && loaded_object_at((uintptr_t)xnn_initialize, &library) &&
        strcmp(library.id, id) != 0)
        snprintf(text, sizeof text, "build %s", library.id);
    else if (*version)
        snprintf(text, sizeof text, "%s (%s, build %.8s)", version, xnnpack_linked_origin, id);
    else
        snprintf(text, sizeof text, "build %s (%s)", id, xnnpack_linked_origin);
    return text;
}

static const char *get_status_text(enum xnn_status status)
{
    switch (status) {
    case xnn_status_invalid_parameter:
        return "invalid parameter";
    case xnn_status_unsupported_parameter:
        return "unsupported parameter";
    case xnn_status_unsupported_hardware:
        return "unsupported hardware";
    case xnn_status_out_of_memory:
        return "out of memory";
    default:
        return "invalid state";
    }
}

bool xnnpack_check_status(enum xnn_status status, const char *action, struct cb_error *error)
{
    return status == xnn_status_success ||
           cb_fail(error, "XNNPACK could not %s: %s", action, get_status_text(status));
}
