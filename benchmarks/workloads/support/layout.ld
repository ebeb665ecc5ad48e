/* Everything runs where it is loaded, from __base up, so that start-up has nothing to copy. */
ENTRY(_start)
SECTIONS {
    . = __base;
    .text : { *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    . = ALIGN(4096);
    .tohost : { *(.tohost) }
    . = ALIGN(4096);
    .data : { *(.data .data.*) }
    .tdata : ALIGN(16) { __thread_data = .; *(.tdata .tdata.*) }
    .tbss : { *(.tbss .tbss.*) }
    . += 256;
    .sdata : { __global_pointer$ = . + 0x800; *(.sdata .sdata.*) }
    .bss : { *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(16) + 0x100000; __stack_top = .; }
    /DISCARD/ : { *(.eh_frame) }
}
