/* LZ77 compression with a hash table, then Base64. */
#include "workload.h"

static uint8_t text[1024], packed[2048], encoded[2800];
static uint16_t latest[256];

static int pack(void) {
    int size = 0;
    for (int i = 0; i < 1000;) {
        unsigned slot = (text[i] << 4 ^ text[i + 1] << 2 ^ text[i + 2]) & 255, from = latest[slot], same = 0;
        latest[slot] = i;
        while (from < (unsigned)i && same < 18 && text[from + same] == text[i + same]) same++;
        if (same < 3) packed[size++] = text[i++];
        else packed[size++] = 128 | (same - 3) << 2 | from >> 8, packed[size++] = from, i += same;
    }
    return size;
}

uint32_t workload(unsigned rounds) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t seed = rounds, sum = 0;
    for (int i = 0; i < 1024; i++) text[i] = "eeettaon"[next_random(&seed) % 8];
    while (rounds--) {
        uint8_t *out = encoded;
        for (int i = 0, size = pack(); i < size; i += 3) {
            uint32_t bits = packed[i] << 16 | packed[i + 1] << 8 | packed[i + 2];
            for (int shift = 18; shift >= 0; shift -= 6) *out++ = digits[bits >> shift & 63];
        }
        sum = fold(sum, out[-9] + (out - encoded));
    }
    return sum;
}
