/* --model FILE.onnx or FILE.tflite: runs `convbench import`, and reads its result. */
#ifndef BENCH_CLI_MODEL_IMPORT_H
#define BENCH_CLI_MODEL_IMPORT_H

#include "models/networks/network.h"

bool needs_import(const char *model);

/* The path of the network's weights is valid until this process ends. */
bool import_model(const char *model, struct network_resize resize, struct network *network,
                  struct cb_error *error);

#endif
