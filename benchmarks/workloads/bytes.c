/* Byte handling: compress and expand text, take its CRC, encode it, and search it. */
#include <ctype.h>
#include <string.h>

#include "workload.h"

enum { SIZE = 16384, SHORTEST = 4, LONGEST = 127 + SHORTEST };
static uint8_t text[SIZE + 16], packed[SIZE], unpacked[SIZE + 16], encoded[SIZE * 2];
static uint32_t crc_table[256];

static void write_text(uint32_t *seed) {
    static const char *const words[] = {"the ", "vector ", "of ", "bits ", "binds ", "and ", "a ",
        "bundle ", "is ", "similar ", "to ", "each ", "class, ", "memory.\n", "random ", "sum "};
    char *end = (char *)text;
    while (end < (char *)text + SIZE) end = stpcpy(end, words[next_random(seed) % COUNT(words)]);
    text[SIZE] = 0;
}

/* A byte below 128 is itself; any other gives a match's length, and two more its distance. */
static unsigned compress(void) {
    static uint16_t seen[4096];
    memset(seen, 0, sizeof seen);
    unsigned out = 0;
    for (unsigned at = 0; at < SIZE;) {
        unsigned hash = (text[at] * 506 + text[at + 1] * 97 + text[at + 2] * 13 + text[at + 3]) % 4096;
        unsigned from = seen[hash], length = 0;
        seen[hash] = at;
        while (from < at && length < LONGEST && at + length < SIZE && text[from + length] == text[at + length])
            length++;
        if (length < SHORTEST) {
            packed[out++] = text[at++];
            continue;
        }
        packed[out++] = 128 + length - SHORTEST;
        packed[out++] = at - from;
        packed[out++] = (at - from) >> 8;
        at += length;
    }
    return out;
}

static void expand(unsigned size) {
    uint8_t *out = unpacked;
    for (const uint8_t *in = packed; in < packed + size;) {
        if (*in < 128) {
            *out++ = *in++;
            continue;
        }
        const uint8_t *from = out - (in[1] | in[2] << 8);
        for (int left = in[0] - 128 + SHORTEST; left; left--) *out++ = *from++;
        in += 3;
    }
}

static uint32_t crc(const uint8_t *data, unsigned size) {
    uint32_t value = ~0u;
    while (size--) value = crc_table[(value ^ *data++) & 255] ^ value >> 8;
    return ~value;
}

static unsigned encode_six_bits(unsigned size) {
    unsigned out = 0;
    for (unsigned at = 0; at + 3 <= size; at += 3) {
        uint32_t group = packed[at] << 16 | packed[at + 1] << 8 | packed[at + 2];
        for (int shift = 18; shift >= 0; shift -= 6) encoded[out++] = '0' + (group >> shift & 63);
    }
    return out;
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 5;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t value = byte;
        for (int bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? 0xEDB88320u : 0);
        crc_table[byte] = value;
    }
    for (unsigned round = 0; round < rounds; round++) {
        write_text(&seed);
        unsigned size = compress();
        expand(size);
        sum = fold(sum, size + (memcmp(text, unpacked, SIZE) != 0));
        sum = fold(sum, crc(encoded, encode_six_bits(size)));
        for (char *at = (char *)text; (at = strstr(at, "of bits")); at++) sum += at - (char *)text;
        for (unsigned at = 0; at < SIZE; at++) unpacked[at] = toupper(unpacked[at]);
        sum = fold(sum, crc(unpacked, strlen((char *)unpacked)));
    }
    return sum;
}
