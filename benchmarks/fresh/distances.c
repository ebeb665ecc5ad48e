/* Dynamic programming: the edit distance between two strands of DNA. */
#include "workload.h"

static char first[13], second[13];
static uint16_t row[COUNT(second) + 1];

static unsigned least(unsigned a, unsigned b) { return a < b ? a : b; }

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 17;
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < COUNT(first); i++) {
            first[i] = "ACGT"[next_random(&seed) & 3];
            second[i] = "ACGT"[seed >> 30];
        }
        for (unsigned j = 0; j < COUNT(row); j++) row[j] = j;
        for (unsigned i = 0; i < COUNT(first); i++) {
            unsigned diagonal = row[0]++;
            for (unsigned j = 0; j < COUNT(second); j++) {
                unsigned replaced = diagonal + (first[i] != second[j]);
                diagonal = row[j + 1];
                row[j + 1] = least(replaced, least(diagonal, row[j]) + 1);
            }
        }
        sum = fold(sum, row[COUNT(second)]);
    }
    return sum;
}
