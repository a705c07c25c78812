/* Reading a network file from disk. network.h has its text and JSON forms. */
#ifndef MODELS_NETWORKS_NETWORK_FILE_H
#define MODELS_NETWORKS_NETWORK_FILE_H

#include "models/networks/network.h"

bool network_read(const char *path, struct network *network, struct cb_error *error);

#endif
