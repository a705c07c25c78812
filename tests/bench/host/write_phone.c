/* Usage: CONVBENCH_SYSROOT=DIRECTORY write_phone NAME */
#include <stdlib.h>

#include "tests/bench/host/phones.h"

int main(int argc, char **argv)
{
    return argc == 2 && getenv("CONVBENCH_SYSROOT") && phone_write(argv[1]) ? 0 : 2;
}
