/* A classifier in C99, written by `rvhd export`. It uses no heap and calls no library.
 *
 * Define RVHD_XHD to use the hypervector instructions, on a 32-bit RISC-V core that has them.
 * The predictions are the same either way.
 */
#include <float.h>
#include <stdint.h>

/* The header's declarations, so that this file stands alone. */
$interface
#define CLASSES $classes

const char *const ${prefix}_labels[CLASSES] = $labels;
const size_t ${prefix}_label_lengths[CLASSES] = $label_lengths;

/* An AVR copies constants to RAM, unless they are in this address space of GNU C. */
#if defined __AVR__ && defined __FLASH && !defined __STRICT_ANSI__ && !defined __cplusplus
#define FLASH __flash
#else
#define FLASH
#endif

#ifdef RVHD_XHD
#if !defined __riscv || __riscv_xlen != 32
#error "RVHD_XHD needs a compiler for 32-bit RISC-V"
#endif
/* The unit's vectors start on multiples of 128 bytes, so the rows of a table are padded. */
#define ALIGNED __attribute__((aligned(128)))
#define PADDED(count, type) (((count) * sizeof(type) + 127) / 128 * 128 / sizeof(type))

$intrinsics
#else
#define ALIGNED
#define PADDED(count, type) (count)
#endif

/* Not every model needs each of these. */
#ifdef __GNUC__
#define HELPER static inline __attribute__((unused))
#else
#define HELPER static inline
#endif

HELPER uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

/* Two's complement, which a cast does not promise. */
HELPER int32_t as_signed(uint32_t bits)
{
    return bits <= INT32_MAX ? (int32_t)bits : -(int32_t)~bits - 1;
}

/* By any distance. It works on words, because a compiler may call a routine to shift 64 bits. */
HELPER uint64_t shifted_right(uint64_t value, unsigned distance)
{
    uint32_t high = (uint32_t)(value >> 32);
    uint32_t low = (uint32_t)value;

    if (distance >= 32)
        return distance < 64 ? high >> (distance - 32) : 0;
    return (uint64_t)(high >> distance) << 32 | low >> distance | high << 1 << (31 - distance);
}

/* Marsaglia's xorshift32, from which training drew the encoder. */
HELPER uint32_t next_random(uint32_t state)
{
    state ^= state << 13;
    state ^= state >> 17;
    return state ^ state << 5;
}
