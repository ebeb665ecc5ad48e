"""How much the assembler takes on. Each limit lies far above real use and is refused by name."""

#: Macros, repeats and includes inside one another.
NESTING = 120
#: What macros, repeats and includes may add to a program.
EXPANDED_STATEMENTS = 1 << 20
EXPANDED_CHARACTERS = 64 << 20
#: One statement that a macro made.
EXPANDED_STATEMENT_LENGTH = 1 << 16
TOO_LONG = f"a statement grows by more than the limit of {EXPANDED_STATEMENT_LENGTH:,} characters"
#: Uses of symbols in one object file, each of which may wait in memory for the linker.
SYMBOL_USES = 1 << 21
#: One source file.
SOURCE_BYTES = 128 << 20
#: Code and data that the image must store; zeros in .bss do not count.
IMAGE_BYTES = 256 << 20
#: The stack and off-chip memory lie above this address.
IMAGE_END = 0x70000000
ALIGNMENT = 1 << 24
LAYOUT_PASSES = 80
ERRORS = 100
#: What one run of the C preprocessor gets, besides a share for the size of the source.
PREPROCESSOR_SECONDS = 2
PREPROCESSOR_MEMORY = 512 << 20
#: Each `#include MACRO` costs another run. None starts after this long.
PREPROCESSOR_WALL_SECONDS = 10
COMPUTED_INCLUDES = 64
