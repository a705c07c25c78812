/* Looks into an ELF file without running any of it. Every read is held to the file's size. */
#ifndef BENCH_BACKENDS_ELF_FILE_H
#define BENCH_BACKENDS_ELF_FILE_H

#include <link.h>

#include "convbench.h"

struct elf_file {
    const ElfW(Ehdr) * header; /* the start of the mapped file */
    size_t bytes;
};

/* The reason for a failure does not repeat the path. */
bool elf_open(struct elf_file *file, const char *path, struct cb_error *reason);
void elf_close(struct elf_file *file);

/* Returns nullptr unless `file` is open and has `bytes` bytes at `offset`. */
const void *elf_get_bytes(const struct elf_file *file, size_t offset, size_t bytes);

/* The rest is for files of this program's word size. */

/* Whether the file holds every segment that it lists. */
bool elf_is_whole(const struct elf_file *file);

/* The name of library `index` among those that the file needs, or nullptr past the last. */
const char *elf_needed_library(const struct elf_file *file, size_t index);

/* The contents of the section `name`, and their length in `*bytes`; nullptr if there is none. */
const void *elf_find_section(const struct elf_file *file, const char *name, size_t *bytes);

/* The function that starts at this link-time address. nullptr if none does, or without symbols. */
const char *elf_function_at(const struct elf_file *file, uintptr_t address);

#endif
