"""From RTL to picojoules: synthesis, static timing, gate-level simulation, and the fit of a table.

| Files | What they do |
|---|---|
| `liberty_syntax`, `liberty_cells`, `lookup_tables`, `library` | read a cell library |
| `macros` | read SRAM macros |
| `hierarchy`, `synthesis` | map each module to the library's gates with Yosys |
| `netlist`, `linking`, `wires` | flatten the modules, and add clock gates, wires and buffers |
| `static_timing`, `circuit` | find loads, slews, delays and the longest paths |
| `simulator`, `native`, `harness` | run a program on the gates, glitches included |
| `maker_circuit`, `maker_harness` | do the same for Ibex, CV32E40P and PicoRV32 |
| `microbenchmarks`, `random_code`, `distributions` | generate the programs to fit on |
| `compressing`, `rehearsal` | compress those, and find operands for users' loads and jumps |
| `measuring`, `fitting`, `characterization`, `grafting` | fit a cost table |
| `parts` | measure what an optional part adds to a table |
| `validation`, `programs`, `cosim` | compare a table with the gates, on programs not in the fit |
| `toml_writer`, `summary` | write a table to a file, and to the terminal |
| `shipping`, `cacti` | remake the shipped tables |
| `steps` | cache what has been finished |
"""
