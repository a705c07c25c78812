#include "bench/backends/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

#include "bench/backends/elf_file.h"
#include "tensor.h"

#define GLIBC  "glibc"
#define BIONIC "Android's libc"
#define MUSL   "musl"
#if defined(__GLIBC__)
#define OWN_LIBC GLIBC
#elif defined(__BIONIC__)
#define OWN_LIBC BIONIC
#else
#define OWN_LIBC MUSL
#endif

enum { NAME_LIMIT = 31 };

/* The linker's name for this program's own ELF header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static const char *get_architecture_name(const ElfW(Ehdr) * header)
{
    switch (header->e_machine) {
    case EM_X86_64:
        return header->e_ident[EI_CLASS] == ELFCLASS64 ? "x86-64" : "x32";
    case EM_AARCH64:
        return header->e_ident[EI_CLASS] == ELFCLASS64 ? "AArch64" : "32-bit AArch64";
    case EM_386:
        return "32-bit x86";
    case EM_ARM:
        return "32-bit Arm";
    case EM_RISCV:
        return "RISC-V";
    default:
        return "another architecture";
    }
}

/* Returns the C library that has the file name `needed`, or nullptr. */
static const char *get_libc_name(const char *needed)
{
    if (strcmp(needed, "libc.so.6") == 0 || strcmp(needed, "libm.so.6") == 0)
        return GLIBC;
    if (strncmp(needed, "libc.musl-", strlen("libc.musl-")) == 0)
        return MUSL;
    if (strcmp(needed, "libc.so") == 0)
        return strcmp(OWN_LIBC, GLIBC) == 0 ? BIONIC " or " MUSL : OWN_LIBC;
    return nullptr;
}

/* dlopen reports "no such file" for another architecture, and crashes on a truncated file. */
static bool check_compatibility(const struct elf_file *file, struct cb_error *reason)
{
    const ElfW(Ehdr) *header = file->header;
    if (header->e_machine != own_header.e_machine ||
        header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS])
        return cb_fail(reason, "built for %s, but this convbench runs on %s",
                       get_architecture_name(header), get_architecture_name(&own_header));
    if (header->e_type != ET_DYN)
        return cb_fail(reason, "not a shared library; link it with -shared -fPIC");
    if (!elf_is_whole(file))
        return cb_fail(reason, "the file is cut short");

    const char *needed;
    for (size_t i = 0; (needed = elf_needed_library(file, i)); i++) {
        const char *libc = get_libc_name(needed);
        if (libc && strcmp(libc, OWN_LIBC) != 0)
            return cb_fail(reason, "built for %s (it needs %s), but this convbench uses " OWN_LIBC,
                           libc, needed);
    }
    return true;
}

static bool load_library(struct plugin *plugin, const char *path, int flags,
                         struct cb_error *reason)
{
    struct elf_file file;
    if (!elf_open(&file, path, reason))
        return false;
    bool is_compatible = check_compatibility(&file, reason);
    elf_close(&file);
    if (!is_compatible)
        return false;

    /* dlopen would look for a bare name among the system's libraries. */
    char explicit_path[PATH_MAX + sizeof "./"];
    snprintf(explicit_path, sizeof explicit_path, "%s%s", strchr(path, '/') ? "" : "./", path);
    plugin->library = dlopen(explicit_path, RTLD_NOW | RTLD_LOCAL | flags);
    if (plugin->library)
        return true;
    const char *cause = dlerror();
    if (strstr(cause, "GLIBC_"))
        return cb_fail(reason, "built for a newer glibc than this convbench uses: %s", cause);
    return cb_fail(reason, "%s", cause);
}

/* A name must be valid in a comma-separated option and as a component of a case's name. */
static bool is_usable_name(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    return name && *name && strlen(name) <= NAME_LIMIT && !name[strspn(name, allowed)];
}

static bool read_backend(struct plugin *plugin, struct cb_error *reason)
{
    const struct cb_backend *exported = dlsym(plugin->library, "convbench_backend");
    if (!exported)
        return cb_fail(reason, "it does not export `const struct cb_backend convbench_backend`");
    if (exported->version != CB_INTERFACE_VERSION)
        return cb_fail(reason,
                       "built for interface version %u, but this convbench has version %d; rebuild "
                       "it with this convbench.h",
                       exported->version, CB_INTERFACE_VERSION);
    if (exported->size < offsetof(struct cb_backend, library_version))
        return cb_fail(reason, "its .size is %u; set it to sizeof(struct cb_backend)",
                       exported->size);

    struct cb_backend *backend = &plugin->backend;
    memcpy(backend, exported, MIN(exported->size, sizeof *backend));
    backend->size = sizeof *backend;
    if (!is_usable_name(backend->name))
        return cb_fail(reason, "its .name must be 1 to %d letters, digits, '_', '-' or '.'",
                       NAME_LIMIT);
    if ((unsigned)backend->role > CB_ROLE_REFERENCE)
        return cb_fail(reason, "its .role is %d, which is not a value of enum cb_role",
                       (int)backend->role);
    const char *missing = !backend->supports  ? "supports"
                          : !backend->prepare ? "prepare"
                          : !backend->run     ? "run"
                          : !backend->release ? "release"
                                              : nullptr;
    return !missing || cb_fail(reason, "it has no .%s function", missing);
}

bool plugin_open(struct plugin *plugin, const char *path, int dlopen_flags, struct cb_error *reason)
{
    *plugin = (struct plugin){};
    if (load_library(plugin, path, dlopen_flags, reason) && read_backend(plugin, reason))
        return true;
    plugin_close(plugin);
    return false;
}

void plugin_close(struct plugin *plugin)
{
    if (plugin->library)
        dlclose(plugin->library);
    plugin->library = nullptr;
}
