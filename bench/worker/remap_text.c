#include "bench/worker/remap_text.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Copying a larger segment would take as long as the timings of a worker. */
enum { MAX_SEGMENT_BYTES = 8 << 20 };

/* Both sides of a comparison share such a file, or it is the vDSO. A compiler's run-time libraries
 * may be installed anywhere. */
static bool is_system_library(const char *path)
{
    return strstr(path, "/lib/") == path || strstr(path, "/lib64/") == path ||
           strstr(path, "/usr/lib") == path || (*path && !strchr(path, '/')) ||
           strstr(path, "/libstdc++.so") || strstr(path, "/libgcc_s.so");
}

static void force_private_copy(uintptr_t address, size_t bytes)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    bytes += address % page_bytes;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    char *start = (char *)(address - address % page_bytes);
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return;
    /* Since Linux 5.14, this spares the loop a fault for each page. */
    enum { POPULATE_WRITE = 23 }; /* older headers lack MADV_POPULATE_WRITE */
    madvise(start, bytes, POPULATE_WRITE);
    for (volatile char *page = start; page < start + bytes; page += page_bytes)
        *page = *page;
    mprotect(start, bytes, PROT_READ | PROT_EXEC);
}

static int remap_object(struct dl_phdr_info *object, size_t, void *)
{
    for (int i = 0; i < object->dlpi_phnum && !is_system_library(object->dlpi_name); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) &&
            segment->p_memsz <= MAX_SEGMENT_BYTES)
            force_private_copy(object->dlpi_addr + segment->p_vaddr, segment->p_memsz);
    }
    return 0;
}

void remap_text(void)
{
    dl_iterate_phdr(remap_object, nullptr);
}
