/* Table look-ups: a CRC of bytes that a tiny function supplies, a cipher of the AES kind, and a histogram. */
#include "workload.h"

enum { CIPHER_ROUNDS = 12, BLOCKS = 24 };
typedef struct {
    uint8_t box[256];
    uint32_t mixed[4][256];
} cipher_tables;

static uint32_t crc_table[256], keys[4 * CIPHER_ROUNDS], generator;
static cipher_tables cipher;
static uint8_t message[16 * BLOCKS];
static uint16_t histogram[64];

__attribute__((noipa)) static int next_byte(void) {
    generator = generator * 1664525 + 1013904223;
    return generator >> 24;
}

__attribute__((noipa)) static uint32_t crc_of_stream(int count) {
    uint32_t value = ~0u;
    while (count--) value = crc_table[(value ^ next_byte()) & 255] ^ value >> 8;
    return ~value;
}

#define COLUMN(a, b, c, d) \
    (t->mixed[0][a & 255] ^ t->mixed[1][b >> 8 & 255] ^ t->mixed[2][c >> 16 & 255] ^ t->mixed[3][d >> 24])

static uint32_t word_at(const uint8_t *p) { return p[0] | p[1] << 8 | p[2] << 16 | (uint32_t)p[3] << 24; }

__attribute__((noipa)) static void encrypt(const cipher_tables *t, const uint32_t *key, uint8_t *block) {
    uint32_t a = word_at(block), b = word_at(block + 4), c = word_at(block + 8), d = word_at(block + 12);
    for (int round = 0; round < CIPHER_ROUNDS; round++, key += 4) {
        uint32_t e = COLUMN(a, b, c, d) ^ key[0], f = COLUMN(b, c, d, a) ^ key[1];
        uint32_t g = COLUMN(c, d, a, b) ^ key[2], h = COLUMN(d, a, b, c) ^ key[3];
        a = e, b = f, c = g, d = h;
    }
    for (int shift = 0; shift < 32; shift += 8, block++) {
        block[0] = t->box[a >> shift & 255], block[4] = t->box[b >> shift & 255];
        block[8] = t->box[c >> shift & 255], block[12] = t->box[d >> shift & 255];
    }
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 7;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t value = byte;
        for (int bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? 0x82F63B78u : 0);
        crc_table[byte] = value;
        cipher.box[byte] = byte * 167 + 99;
        for (int row = 0; row < 4; row++) cipher.mixed[row][byte] = next_random(&seed);
    }
    for (unsigned i = 0; i < COUNT(keys); i++) keys[i] = next_random(&seed);
    for (unsigned round = 0; round < rounds; round++) {
        sum = fold(sum, crc_of_stream(1024));
        for (int block = 0; block < BLOCKS; block++) encrypt(&cipher, keys, message + 16 * block);
        for (unsigned i = 0; i < COUNT(message); i++) histogram[message[i] >> 2]++;
        sum = fold(sum, histogram[round % COUNT(histogram)]);
    }
    return sum;
}
