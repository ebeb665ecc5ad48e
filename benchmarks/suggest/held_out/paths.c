/* Dijkstra's shortest paths in a dense graph, and edit distances. */
#include "workload.h"

enum { N = 32 };
static uint8_t length[N][N];

static uint32_t farthest(int from) {
    uint32_t distance[N], done = 0;
    for (int i = 0; i < N; i++) distance[i] = i == from ? 0 : 1 << 20;
    for (;;) {
        int near = -1;
        for (int i = 0; i < N; i++)
            if (!(done >> i & 1) && (near < 0 || distance[i] < distance[near])) near = i;
        if (!~(done |= 1u << near)) return distance[near];
        for (int i = 0; i < N; i++)
            if (distance[near] + length[near][i] < distance[i]) distance[i] = distance[near] + length[near][i];
    }
}

static int edits(const uint8_t *a, const uint8_t *b) {
    int row[N + 1];
    for (int j = 0; j <= N; j++) row[j] = j;
    for (int i = 1; i <= N; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= N; j++) {
            int best = diagonal + ((a[i - 1] & 3) != (b[j - 1] & 3));
            diagonal = row[j];
            if (row[j] + 1 < best) best = row[j] + 1;
            row[j] = row[j - 1] + 1 < best ? row[j - 1] + 1 : best;
        }
    }
    return row[N];
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, sum = 0;
    for (int i = 0; i < N * N; i++) length[i / N][i % N] = next_random(&seed);
    while (rounds--) sum = fold(sum, farthest(rounds % N) + edits(length[rounds % N], length[sum % N]));
    return sum;
}
