/* Where the C programs that rvhd builds lie. The command gives __code, __data and __heap_end.
 * Both GNU ld and lld take this script; lld does not take picolibc's own.
 */
ENTRY(_start)

PHDRS { code PT_LOAD FLAGS(5); data PT_LOAD FLAGS(6); tls PT_TLS; }

SECTIONS
{
    . = __code;
    .text : { *(.text._start .text.init .text.init.*) *(.text .text.*) } :code
    .rodata : ALIGN(8) { *(.rodata .rodata.*) }
    .init_array : ALIGN(4) {
        __preinit_array_start = .;
        KEEP(*(.preinit_array))
        __preinit_array_end = .;
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
        KEEP(*(.init_array))
        __init_array_end = .;
    }
    .fini_array : ALIGN(4) {
        __fini_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*)))
        KEEP(*(.fini_array))
        __fini_array_end = .;
    }

    . = __data;
    .data : { *(.data .data.*) } :data
    .sdata : ALIGN(8) {
        __global_pointer$ = . + 0x800;
        *(.srodata .srodata.* .sdata .sdata.* .got .got.*)
    }
    /* The one thread uses its variables where they are loaded, so none may be left out as zeros. */
    .tdata : ALIGN(8) { KEEP(*(.tdata)) *(.tdata.* .tbss .tbss.*) } :data :tls
    __tls_base = ADDR(.tdata);
    .bss (NOLOAD) : ALIGN(8) {
        __bss_start = .;
        *(.sbss .sbss.* .bss .bss.* COMMON)
        . = ALIGN(16);
        __bss_end = .;
    } :data
    __heap_start = .;
    _end = .;

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
