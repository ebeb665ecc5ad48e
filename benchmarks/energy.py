"""`rvhd characterize --validate`, with the C workloads as well. It takes the same options."""

import sys

from benchmarks.programs import WORKLOADS, executable
from rvhd.cli import main

if __name__ == "__main__":
    programs = [f"--validate-on={executable(workload)}" for workload in WORKLOADS.values()]
    main(["characterize", "--validate", *programs, *sys.argv[1:]])
