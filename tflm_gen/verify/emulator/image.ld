/* The emulator's memory map. machine.py has the same addresses. */
MEMORY {
    flash (rx) : ORIGIN = 0x10000000, LENGTH = 64M
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 64M
}

SECTIONS {
    .text : { *(.text .text.*) } > flash
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > flash
    .data : { *(.data .data.* .sdata .sdata.*) } > ram
    .bss : { *(.sbss .sbss.* .bss .bss.* COMMON) } > ram
    .tbss : { *(.tbss .tbss.*) } > ram
    /DISCARD/ : { *(.eh_frame .note.*) }
}
