#include "models/data/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map_descriptor(int descriptor, struct mapped_file *file, struct cb_error *error)
{
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return cb_fail(error, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return cb_fail(error, "it must be a regular file, because every worker reads it");
    if (status.st_size == 0)
        return cb_fail(error, "it is empty");
    void *bytes = mmap(nullptr, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return cb_fail(error, "%s", strerror(errno));
    *file = (struct mapped_file){bytes, (size_t)status.st_size};
    return true;
}

bool mapped_file_open(const char *path, struct mapped_file *file, struct cb_error *error)
{
    *file = (struct mapped_file){};
    /* Opening a named pipe would otherwise wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool ok = map_descriptor(descriptor, file, error);
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

void mapped_file_close(struct mapped_file *file)
{
    if (file->bytes)
        munmap(file->bytes, file->length);
    *file = (struct mapped_file){};
}
