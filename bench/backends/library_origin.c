#include "bench/backends/library_origin.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "bench/backends/build_id.h"
#include "bench/backends/elf_file.h"

/* Reads the section .comment. Clang is tried first, because a library that it built also holds
 * GCC's start files. Of several versions of GCC, the last is not that of the start files. */
static void format_compiler(const char *path, char *text, size_t size)
{
    struct elf_file file = {};
    size_t length = 0;
    elf_open(&file, path, &(struct cb_error){});
    const char *comments = elf_find_section(&file, ".comment", &length);
    char clang[32] = "", gcc[32] = "";
    for (size_t offset = 0; offset < length && memchr(comments + offset, '\0', length - offset);
         offset += strlen(comments + offset) + 1) {
        const char *comment = comments + offset, *match = strstr(comment, "clang version ");
        if (match)
            sscanf(match, "clang version %31[0-9.]", clang);
        sscanf(comment, "GCC: (%*[^)]) %31[0-9.]", gcc);
    }
    elf_close(&file);
    if (*clang || *gcc)
        snprintf(text, size, "%s %s", *clang ? "clang" : "gcc", *clang ? clang : gcc);
    else
        snprintf(text, size, "compiler not recorded");
}

struct library_origin get_library_origin(uintptr_t address)
{
    struct library_origin origin = {"unknown file"};
    struct loaded_object library;
    struct stat status;
    if (!loaded_object_at(address, &library) || stat(library.path, &status) != 0)
        return origin;
    size_t length = strftime(origin.text, sizeof origin.text, "file of %Y-%m-%d, ",
                             gmtime_r(&status.st_mtime, &(struct tm){}));
    format_compiler(library.path, origin.text + length, sizeof origin.text - length);
    return origin;
}
