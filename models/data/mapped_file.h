/* A regular file, mapped read-only. */
#ifndef MODELS_DATA_MAPPED_FILE_H
#define MODELS_DATA_MAPPED_FILE_H

#include "convbench.h"

struct mapped_file {
    void *bytes;
    size_t length;
};

/* Leaves `file` zeroed on failure. The message does not name the path. */
bool mapped_file_open(const char *path, struct mapped_file *file, struct cb_error *error);
void mapped_file_close(struct mapped_file *file);

#endif
