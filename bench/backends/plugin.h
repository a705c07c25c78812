/* Opens a shared library as a backend, or says why it cannot be one here. */
#ifndef BENCH_BACKENDS_PLUGIN_H
#define BENCH_BACKENDS_PLUGIN_H

#include "convbench.h"

struct plugin {
    void *library;             /* the same for every opening of one file */
    struct cb_backend backend; /* fields newer than the plug-in are zero */
};

/* `dlopen_flags` are added to RTLD_NOW | RTLD_LOCAL. The reason does not repeat `path`. */
bool plugin_open(struct plugin *plugin, const char *path, int dlopen_flags,
                 struct cb_error *reason);
void plugin_close(struct plugin *plugin);

#endif
