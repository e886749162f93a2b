/* More of each memory than any small chip has, so that a model that is too large still gets a figure. */
MEMORY
{
    flash (rx) : ORIGIN = 0x08000000, LENGTH = 16M
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 16M
}

SECTIONS
{
    .text : { *(.text .text.*) } > flash
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > flash
    .ARM.exidx : { *(.ARM.exidx*) } > flash
    .data : { *(.data .data.* .sdata .sdata.*) } > ram AT > flash
    .bss : { *(.bss .bss.* .sbss .sbss.* COMMON) } > ram
    /DISCARD/ : { *(.eh_frame*) }
}
