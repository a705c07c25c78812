#include "bench/backends/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool elf_open(struct elf_file *file, const char *path, struct cb_error *reason)
{
    *file = (struct elf_file){};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return cb_fail(reason, "%s", strerror(errno));

    struct stat status;
    int failure = fstat(descriptor, &status) == 0 ? 0 : errno;
    if (!failure && S_ISREG(status.st_mode) && (size_t)status.st_size >= sizeof *file->header) {
        void *data = mmap(nullptr, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (data == MAP_FAILED)
            failure = errno;
        else
            *file = (struct elf_file){data, (size_t)status.st_size};
    }
    close(descriptor);
    if (file->header && memcmp(file->header->e_ident, ELFMAG, SELFMAG) == 0)
        return true;
    elf_close(file);
    return cb_fail(reason, "%s", failure ? strerror(failure) : "not an ELF shared library");
}

void elf_close(struct elf_file *file)
{
    if (file->header)
        munmap((void *)file->header, file->bytes);
    *file = (struct elf_file){};
}

const void *elf_get_bytes(const struct elf_file *file, size_t offset, size_t bytes)
{
    bool in_bounds = file->header && offset <= file->bytes && bytes <= file->bytes - offset;
    return in_bounds ? (const char *)file->header + offset : nullptr;
}

/* nullptr unless the table is inside the file and aligned. */
static const void *table_at(const struct elf_file *file, size_t offset, size_t bytes)
{
    return offset % sizeof(ElfW(Addr)) == 0 ? elf_get_bytes(file, offset, bytes) : nullptr;
}

static const char *string_at(const struct elf_file *file, size_t offset)
{
    if (offset >= file->bytes)
        return nullptr;
    const char *text = (const char *)file->header + offset;
    return memchr(text, 0, file->bytes - offset) ? text : nullptr;
}

static const ElfW(Phdr) * segment_at(const struct elf_file *file, size_t index)
{
    if (index >= file->header->e_phnum)
        return nullptr;
    return table_at(file, file->header->e_phoff + index * sizeof(ElfW(Phdr)), sizeof(ElfW(Phdr)));
}

static const ElfW(Shdr) * section_at(const struct elf_file *file, size_t index)
{
    if (index >= file->header->e_shnum)
        return nullptr;
    return table_at(file, file->header->e_shoff + index * sizeof(ElfW(Shdr)), sizeof(ElfW(Shdr)));
}

bool elf_is_whole(const struct elf_file *file)
{
    for (size_t i = 0; i < file->header->e_phnum; i++) {
        const ElfW(Phdr) *segment = segment_at(file, i);
        if (!segment || !elf_get_bytes(file, segment->p_offset, segment->p_filesz))
            return false;
    }
    return true;
}

/* Entry `index` among those of the dynamic segment that have this tag. */
static const ElfW(Dyn) * dynamic_entry(const struct elf_file *file, int tag, size_t index)
{
    const ElfW(Phdr) * segment;
    for (size_t i = 0; (segment = segment_at(file, i)); i++) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entries = table_at(file, segment->p_offset, segment->p_filesz);
        for (size_t j = 0; entries && j < segment->p_filesz / sizeof *entries; j++)
            if (entries[j].d_tag == tag && index-- == 0)
                return &entries[j];
    }
    return nullptr;
}

const char *elf_needed_library(const struct elf_file *file, size_t index)
{
    const ElfW(Dyn) *strings = dynamic_entry(file, DT_STRTAB, 0);
    const ElfW(Dyn) *needed = dynamic_entry(file, DT_NEEDED, index);
    if (!strings || !needed)
        return nullptr;
    const ElfW(Phdr) * segment;
    for (size_t i = 0; (segment = segment_at(file, i)); i++) {
        size_t offset = strings->d_un.d_ptr + needed->d_un.d_val - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
            return string_at(file, segment->p_offset + offset);
    }
    return nullptr;
}

const char *elf_function_at(const struct elf_file *file, uintptr_t address)
{
    const ElfW(Shdr) * section;
    for (size_t i = 0; (section = section_at(file, i)); i++) {
        if (section->sh_type != SHT_SYMTAB && section->sh_type != SHT_DYNSYM)
            continue;
        const ElfW(Shdr) *strings = section_at(file, section->sh_link);
        const ElfW(Sym) *symbols = table_at(file, section->sh_offset, section->sh_size);
        for (size_t j = 0; strings && symbols && j < section->sh_size / sizeof *symbols; j++)
            if (symbols[j].st_value == address && ELF64_ST_TYPE(symbols[j].st_info) == STT_FUNC)
                return string_at(file, strings->sh_offset + symbols[j].st_name);
    }
    return nullptr;
}

const void *elf_find_section(const struct elf_file *file, const char *name, size_t *bytes)
{
    const ElfW(Shdr) *names = file->header ? section_at(file, file->header->e_shstrndx) : nullptr;
    const ElfW(Shdr) * section;
    for (size_t i = 0; names && (section = section_at(file, i)); i++) {
        const char *section_name = string_at(file, names->sh_offset + section->sh_name);
        const void *contents = elf_get_bytes(file, section->sh_offset, section->sh_size);
        if (section_name && contents && strcmp(section_name, name) == 0) {
            *bytes = section->sh_size;
            return contents;
        }
    }
    return nullptr;
}
