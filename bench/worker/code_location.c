#include "bench/worker/code_location.h"

#include <inttypes.h>
#include <string.h>

#include "bench/backends/build_id.h"
#include "bench/backends/elf_file.h"

struct symbol_match {
    const char *name; /* nullptr if there is none */
    int max_name_length;
    uintptr_t start;
};

/* `address` is a link-time address. A symbol without a size, as assembly may have, is taken to
 * extend to the next one. */
static struct symbol_match search_symbol_table(const struct elf_file *file,
                                               const ElfW(Shdr) * sections, size_t table_index,
                                               uintptr_t address)
{
    const ElfW(Shdr) *table = &sections[table_index];
    const ElfW(Sym) *symbols = elf_get_bytes(file, table->sh_offset, table->sh_size),
                    *nearest = nullptr;
    size_t section_count = file->header->e_shnum;
    if (!symbols || table->sh_link >= section_count)
        return (struct symbol_match){};
    const ElfW(Shdr) *string_table = &sections[table->sh_link];
    const char *strings = elf_get_bytes(file, string_table->sh_offset, string_table->sh_size);
    for (size_t i = 0; strings && i < table->sh_size / sizeof *symbols; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        bool is_function = symbol->st_size || ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ||
                           ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
        if (is_function && symbol->st_shndx < section_count &&
            sections[symbol->st_shndx].sh_flags & SHF_EXECINSTR &&
            symbol->st_name < string_table->sh_size && symbol->st_value <= address &&
            (!nearest || symbol->st_value > nearest->st_value))
            nearest = symbol;
    }
    if (!nearest || (nearest->st_size ? address - nearest->st_value >= nearest->st_size
                                      : table->sh_type != SHT_SYMTAB))
        return (struct symbol_match){};
    size_t remaining_bytes = string_table->sh_size - nearest->st_name;
    return (struct symbol_match){strings + nearest->st_name,
                                 remaining_bytes < 120 ? (int)remaining_bytes : 120,
                                 nearest->st_value};
}

static struct symbol_match find_symbol(const struct elf_file *file, uintptr_t address)
{
    struct symbol_match match = {};
    size_t section_count = file->header->e_shnum;
    const ElfW(Shdr) *sections =
        elf_get_bytes(file, file->header->e_shoff, section_count * sizeof *sections);
    for (size_t i = 0; sections && i < section_count && !match.name; i++)
        if (sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM)
            match = search_symbol_table(file, sections, i, address);
    return match;
}

static const char *get_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return strcmp(path, "/proc/self/exe") == 0 ? "convbench" : slash ? slash + 1 : path;
}

struct code_location find_code_location(uintptr_t address)
{
    struct code_location location = {};
    struct loaded_object object;
    if (!loaded_object_at(address, &object)) {
        snprintf(location.text, sizeof location.text, "0x%" PRIxPTR " (in no file)", address);
        return location;
    }
    location.is_in_executable =
        (uintptr_t)find_code_location - object.code_start < object.code_bytes;
    const char *file_name = get_file_name(object.path);
    uintptr_t offset = address - object.base;
    struct elf_file file;
    struct symbol_match symbol = elf_open(&file, object.path, &(struct cb_error){})
                                     ? find_symbol(&file, offset)
                                     : (struct symbol_match){};
    if (symbol.name)
        snprintf(location.text, sizeof location.text, "%.*s+0x%" PRIxPTR " (%.56s)",
                 symbol.max_name_length, symbol.name, offset - symbol.start, file_name);
    else
        snprintf(location.text, sizeof location.text, "%.56s+0x%" PRIxPTR " (no symbol)", file_name,
                 offset);
    location.has_symbol = symbol.name != nullptr;
    location.is_in_libc = strncmp(file_name, "libc.so", strlen("libc.so")) == 0;
    elf_close(&file);
    return location;
}
