/* Builds a Huffman code, and encodes and decodes a text with it. */
#include "workload.h"

static uint8_t text[600], packed[1200];
static uint32_t weight[64];
static int16_t parent[64], child[64][2];

static int lightest(int count) {
    int best = -1;
    for (int i = 0; i < count; i++)
        if (!parent[i] && (best < 0 || weight[i] < weight[best])) best = i;
    return best;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, sum = 0;
    for (int i = 0; i < 600; i++) text[i] = next_random(&seed) & seed >> 8 & 31;
    while (rounds--) {
        uint32_t code[32], length[32], at = 0;
        for (int i = 0; i < 64; i++) weight[i] = i < 32, parent[i] = 0;
        for (int i = 0; i < 600; i++) weight[text[i]]++;
        for (int node = 32; node < 63; node++)
            for (int side = 0; side < 2; side++) {
                int next = child[node][side] = lightest(node);
                parent[next] = node, weight[node] += weight[next];
            }
        for (int i = 0; i < 32; i++) {
            code[i] = length[i] = 0;
            for (int n = i; parent[n]; n = parent[n]) code[i] |= (child[parent[n]][1] == n) << length[i]++;
        }
        for (int i = 0; i < 600; i++)
            for (int bit = length[text[i]]; bit--; at++)
                packed[at / 8] = packed[at / 8] << 1 | (code[text[i]] >> bit & 1);
        for (uint32_t i = 0, node = 62; i < (at & ~7); i++) {
            node = child[node][packed[i / 8] >> (7 - i % 8) & 1];
            if (node < 32) sum = sum * 33 + node, node = 62;
        }
    }
    return sum;
}
