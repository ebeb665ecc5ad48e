/* Four bodies under gravity, in software floating point. */
#include "workload.h"

#include <math.h>

static double place[4][2], speed[4][2];

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds;
    for (int i = 0; i < 8; i++) place[i / 2][i % 2] = next_random(&seed) % 1000;
    while (rounds--) {
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < i; j++) {
                double x = place[i][0] - place[j][0], y = place[i][1] - place[j][1];
                double square = x * x + y * y + 1, pull = 1e4 / (square * sqrt(square));
                speed[i][0] -= x * pull, speed[i][1] -= y * pull;
                speed[j][0] += x * pull, speed[j][1] += y * pull;
            }
        for (int i = 0; i < 8; i++) place[i / 2][i % 2] += speed[i / 2][i % 2];
    }
    return (int32_t)(place[0][0] * 1000);
}
