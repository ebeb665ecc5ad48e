/* Runs a workload for the number of rounds that the last argument gives, and prints its checksum. */
#include <stdio.h>
#include <stdlib.h>

#include "workload.h"

int main(int argc, char **argv) {
    printf("%08lx\n", (unsigned long)workload(atoi(argv[argc - 1])));
    return 0;
}
