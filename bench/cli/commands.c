#include "bench/cli/commands.h"

enum {
    JOB = GROUP_NETWORK | GROUP_SELECT | GROUP_CASES | GROUP_PLUGIN | GROUP_CORES | GROUP_WORKERS |
          GROUP_OUTPUT,
    LIST = GROUP_NETWORK | GROUP_SELECT | GROUP_PLUGIN | GROUP_CORES,
};

const struct command_info command_table[] = {
    {"run", cmd_run, JOB | GROUP_TIMING | GROUP_SWEEP | GROUP_RUN, 0, "",
     "Verify and time each layer on each backend, and write a report",
     "--kind depthwise --dtype f16,f32"},
    {"verify", cmd_verify, JOB | GROUP_SWEEP, 0, "",
     "Check each layer on each backend against the oracle, without timing",
     "--conv in=1x56x56x24,out=72,k=3,s=2"},
    {"ab", cmd_ab, JOB | GROUP_TIMING | GROUP_SIDES, 2, "[BASE NEW]",
     "Measure two builds, backends or kernels against each other, in turns",
     "--base-backend xnnpack --new-backend native -o paired.json"},
    {"profile", cmd_profile, LIST | GROUP_CASES | GROUP_PROFILE, 0, "",
     "Verify one case, then loop it in this process, for perf, gdb or valgrind",
     "--filter b02.depthwise --budget 1"},
    {"list", cmd_list, LIST, 1, "TOPIC", "Show the models, layers, backends, kernels or counters",
     "layers --model mobilenet-v2", list_topics},
    {"info", cmd_info, GROUP_PLUGIN | GROUP_CORES | GROUP_INFO, 0, "",
     "Show the CPU, its features, clusters and peaks, and the libraries", "--cpu each"},
    {"describe", cmd_describe, GROUP_NETWORK | GROUP_OUTPUT, 0, "",
     "Print a network in the form that --model FILE reads", "--model mobilenet-v1 -o net.json"},
    {"help", cmd_help, GROUP_HELP, 1, "[COMMAND]",
     "Show a command's options, the man page, or shell completions", "ab"},
    {"worker", cmd_worker},
    {"summarise", cmd_summarise},
    {"plan", cmd_plan, JOB | GROUP_SWEEP | GROUP_PLAN},
    {"loop", cmd_loop, LIST | GROUP_CASES | GROUP_WORKERS | GROUP_SIDES, 2},
    {},
};
