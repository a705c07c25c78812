#include "bench/backends/xnnpack/kernel_name.h"

#include <stdlib.h>
#include <string.h>

#include "bench/backends/build_id.h"
#include "bench/backends/elf_file.h"
#include "tensor.h"

enum {
    BLOCK_LIMIT = 64,
    BLOCK_BYTES_LIMIT = 4096, /* larger blocks hold weights and tensors */
    ADDRESS_LIMIT = 256,
};

static struct {
    bool active, created;
    struct block {
        const uintptr_t *words;
        size_t word_count;
    } blocks[BLOCK_LIMIT];
    struct address_count {
        uintptr_t address;
        int copies;
    } counts[ADDRESS_LIMIT];
    size_t block_count, address_count;
} watch;

/* Zeroes the block, so that addresses left by an earlier operator do not count. */
static void *record_block(void *memory, size_t bytes)
{
    if (watch.active && memory && bytes <= BLOCK_BYTES_LIMIT && watch.block_count < BLOCK_LIMIT)
        watch.blocks[watch.block_count++] =
            (struct block){memset(memory, 0, bytes), bytes / sizeof(uintptr_t)};
    return memory;
}

static void remove_block(const void *memory)
{
    for (size_t i = 0; i < watch.block_count; i++)
        if (watch.blocks[i].words == memory)
            watch.blocks[i] = watch.blocks[--watch.block_count];
}

static void *allocate(void *, size_t bytes)
{
    return record_block(malloc(bytes), bytes);
}

static void *allocate_aligned(void *, size_t alignment, size_t bytes)
{
    void *memory;
    return posix_memalign(&memory, alignment, bytes) == 0 ? record_block(memory, bytes) : nullptr;
}

static void *reallocate(void *, void *memory, size_t bytes)
{
    remove_block(memory);
    return realloc(memory, bytes);
}

static void deallocate(void *, void *memory)
{
    remove_block(memory);
    free(memory);
}

const struct xnn_allocator watched_allocator = {
    .allocate = allocate,
    .reallocate = reallocate,
    .deallocate = deallocate,
    .aligned_allocate = allocate_aligned,
    .aligned_deallocate = deallocate,
};

/* The executable or shared library that contains XNNPACK. Its file stays open. */
static struct {
    bool is_opened;
    struct loaded_object object;
    struct elf_file file;
} library;

static void open_library(void)
{
    library.is_opened = true;
    struct cb_error ignored;
    if (loaded_object_at((uintptr_t)xnn_initialize, &library.object))
        elf_open(&library.file, library.object.path, &ignored);
}

static void count_address(uintptr_t address, int change)
{
    size_t i = 0;
    while (i < watch.address_count && watch.counts[i].address != address)
        i++;
    if (i == ADDRESS_LIMIT)
        return;
    if (i == watch.address_count)
        watch.counts[watch.address_count++] = (struct address_count){address};
    watch.counts[i].copies += change;
}

static void count_code_addresses(int change)
{
    for (const struct block *block = watch.blocks; block < watch.blocks + watch.block_count;
         block++)
        for (size_t i = 0; i < block->word_count; i++)
            if (block->words[i] - library.object.code_start < library.object.code_bytes)
                count_address(block->words[i] - library.object.base, change);
}

void kernel_watch_begin(void)
{
    if (!library.is_opened)
        open_library();
    watch.active = library.file.header != nullptr;
}

void kernel_watch_created(void)
{
    if (watch.active && !watch.created)
        count_code_addresses(-1);
    watch.created = watch.active;
}

/* "xnn_f16_gemm_minmax_ukernel_4x16__avx2_broadcast" is "f16_gemm_minmax_4x16__avx2_broadcast". */
static void parse_symbol(const char *symbol, struct cb_choice *choice)
{
    const char *family = symbol + strlen("xnn_"), *suffix = strstr(symbol, "_ukernel");
    snprintf(choice->kernel, sizeof choice->kernel, "%.*s%s", (int)(suffix - family), family,
             suffix + strlen("_ukernel"));
    const char *isa = strstr(symbol, "__");
    if (!isa)
        return;
    static const char *const prefixes[] = {"_", "_", "asm_", "aarch64_", "amd64_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(isa, prefixes[i], strlen(prefixes[i])) == 0)
            isa += strlen(prefixes[i]);
    /* KleidiAI's kernels end in "neonsme" or "neonsme2". */
    if (strncmp(isa, "neonsme", strlen("neonsme")) == 0)
        isa += strlen("neon");
    snprintf(choice->isa, sizeof choice->isa, "%.*s", (int)strcspn(isa, "_"), isa);
}

void kernel_watch_end(struct cb_choice *choice)
{
    const char *kernel = nullptr;
    size_t found = 0;
    if (watch.created)
        count_code_addresses(1);
    for (size_t i = 0; i < watch.address_count; i++) {
        if (watch.counts[i].copies <= 0)
            continue;
        const char *symbol = elf_function_at(&library.file, watch.counts[i].address);
        if (symbol && strncmp(symbol, "xnn_", strlen("xnn_")) == 0 && strstr(symbol, "_ukernel_")) {
            kernel = symbol;
            found++;
        }
    }
    if (found == 1)
        parse_symbol(kernel, choice);
    watch.active = watch.created = false;
    watch.block_count = watch.address_count = 0;
}
