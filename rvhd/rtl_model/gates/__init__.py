"""From RTL to picojoules: synthesis, static timing, gate-level simulation, and the fit of a table.

| File | |
|---|---|
| `liberty_syntax`, `library` | read a cell library |
| `hierarchy`, `synthesis`, `netlist` | map each module with Yosys, then flatten, gate and buffer |
| `wires` | the length of each net |
| `static_timing`, `circuit` | loads, slews, delays and the longest paths |
| `simulator`, `native`, `harness` | run a program on the gates, glitches included |
| `maker_circuit`, `maker_harness` | the same for Ibex, CV32E40P and PicoRV32 |
| `microbenchmarks`, `distributions`, `compressing`, `rehearsal` | the programs to fit on |
| `measuring`, `fitting`, `characterization`, `grafting` | fit a cost table |
| `parts` | measure what an optional part adds to a table |
| `validation`, `programs`, `cosim` | compare a table with the gates, on programs not in the fit |
| `shipping`, `cacti` | remake the shipped tables |
"""
