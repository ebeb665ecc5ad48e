/* CRC-32 by a table, and CRC-16 bit by bit. */
#include "workload.h"

static uint32_t table[256];
static uint8_t data[1024];

static uint32_t crc32(uint32_t crc, const uint8_t *p, int size) {
    while (size--) crc = table[(crc ^ *p++) & 255] ^ crc >> 8;
    return crc;
}

static uint16_t crc16(uint16_t crc, const uint8_t *p, int size) {
    while (size--) {
        crc ^= *p++ << 8;
        for (int bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1;
    }
    return crc;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, sum = 0;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320 : 0);
    }
    for (int i = 0; i < 1024; i++) data[i] = next_random(&seed);
    while (rounds--) sum = crc32(sum, data, 1024) + crc16(sum, data, 128);
    return sum;
}
