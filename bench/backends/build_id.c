#include "bench/backends/build_id.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "bench/backends/elf_file.h"
#include "tensor.h"

/* Every worker takes the ID of its code, and a digest costs 1.5 ms for each megabyte. */
enum { LARGEST_DIGESTED_BYTES = 4 << 20 };

static const unsigned char *get_segment_start(const struct dl_phdr_info *object,
                                              const ElfW(Phdr) * segment)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    return (const unsigned char *)(object->dlpi_addr + segment->p_vaddr);
}

static bool find_linker_id(const struct dl_phdr_info *object, const ElfW(Phdr) * notes,
                           uint64_t *id)
{
    const unsigned char *start = get_segment_start(object, notes);
    size_t alignment = MAX(notes->p_align, 4);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes->p_memsz;) {
        ElfW(Nhdr) note;
        memcpy(&note, start + at, sizeof note);
        const unsigned char *owner = start + at + sizeof note;
        size_t value = round_up(at + sizeof note + note.n_namesz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            memcmp(owner, "GNU", sizeof "GNU") == 0) {
            for (size_t i = 0; i < MIN(note.n_descsz, sizeof *id); i++)
                *id = *id << 8 | start[value + i];
            return true;
        }
        at = round_up(value + note.n_descsz, alignment);
    }
    return false;
}

/* FNV-1a. A loaded segment includes the sanitizer's padding between constants. */
[[gnu::no_sanitize("address")]] static uint64_t
update_digest(uint64_t digest, const unsigned char *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ data[i]) * 0x100000001b3;
    return digest;
}

static const char *get_object_path(const struct dl_phdr_info *object)
{
    /* Unlike /proc/self/exe, AT_EXECFN is also right behind a loader or an emulator. */
    // NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval returns the pointer as an integer
    return *object->dlpi_name ? object->dlpi_name : (const char *)getauxval(AT_EXECFN);
}

/* Digests the read-only segments as the file has them: a debugger writes its breakpoints into the
 * loaded copy. That copy is used only for an object without a file, such as the vDSO. */
static uint64_t digest_segments(const struct dl_phdr_info *object)
{
    struct elf_file file;
    elf_open(&file, get_object_path(object), &(struct cb_error){});
    uint64_t digest = 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R)
            continue;
        const unsigned char *data = elf_get_bytes(&file, segment->p_offset, segment->p_filesz);
        digest = update_digest(digest, data ? data : get_segment_start(object, segment),
                               segment->p_filesz);
    }
    elf_close(&file);
    return digest;
}

static uint64_t get_object_id(const struct dl_phdr_info *object, off_t max_digest_bytes)
{
    const ElfW(Phdr) *end = object->dlpi_phdr + object->dlpi_phnum;
    uint64_t id = 0;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < end; segment++)
        if (segment->p_type == PT_NOTE && find_linker_id(object, segment, &id))
            return id;
    struct stat file;
    if (stat(object->dlpi_name, &file) == 0 && file.st_size > max_digest_bytes) {
        const int64_t stamp[] = {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
        return update_digest(0, (const unsigned char *)stamp, sizeof stamp);
    }
    return digest_segments(object);
}

static void format_id(char text[17], uint64_t id)
{
    snprintf(text, 17, "%016" PRIx64, id);
}

static int add_object(struct dl_phdr_info *object, size_t, void *sum)
{
    *(uint64_t *)sum += get_object_id(object, LARGEST_DIGESTED_BYTES);
    return 0;
}

void loaded_code_id(char id[17])
{
    uint64_t sum = 0;
    dl_iterate_phdr(add_object, &sum);
    format_id(id, sum);
}

struct search {
    uintptr_t address;
    struct loaded_object *found;
};

static int match_object(struct dl_phdr_info *object, size_t, void *context)
{
    const struct search *search = context;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            search->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            search->found->path = get_object_path(object);
            search->found->code_start = object->dlpi_addr + segment->p_vaddr;
            search->found->code_bytes = segment->p_memsz;
            search->found->base = object->dlpi_addr;
            format_id(search->found->id, get_object_id(object, INT64_MAX));
            return 1;
        }
    }
    return 0;
}

bool loaded_object_at(uintptr_t address, struct loaded_object *object)
{
    return dl_iterate_phdr(match_object, &(struct search){address, object}) != 0;
}
