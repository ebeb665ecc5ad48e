/* Floating point in software: orbits in double, a fractal in float, and the maths library. */
#include <math.h>
#include <string.h>

#include "workload.h"

enum { BODIES = 6 };
static struct { double mass, position[3], velocity[3]; } bodies[BODIES];

static void advance(double step) {
    for (int i = 0; i < BODIES; i++)
        for (int j = 0; j < i; j++) {
            double apart[3], squared = 0.01;
            for (int k = 0; k < 3; k++) {
                apart[k] = bodies[i].position[k] - bodies[j].position[k];
                squared += apart[k] * apart[k];
            }
            double pull = step / (squared * sqrt(squared));
            for (int k = 0; k < 3; k++) {
                bodies[i].velocity[k] -= apart[k] * bodies[j].mass * pull;
                bodies[j].velocity[k] += apart[k] * bodies[i].mass * pull;
            }
        }
    for (int i = 0; i < BODIES; i++)
        for (int k = 0; k < 3; k++) bodies[i].position[k] += step * bodies[i].velocity[k];
}

static int escape_time(float real, float imaginary) {
    float x = 0, y = 0;
    int steps = 0;
    for (; steps < 24 && x * x + y * y < 4; steps++) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
    }
    return steps;
}

static uint32_t fold_double(uint32_t sum, double value) {
    uint32_t halves[2];
    memcpy(halves, &value, sizeof value);
    return fold(fold(sum, halves[0]), halves[1]);
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 3;
    for (int i = 0; i < BODIES; i++) {
        bodies[i].mass = 1 + i * 0.25;
        for (int k = 0; k < 3; k++) bodies[i].position[k] = next_random(&seed) % 1000 / 100.0;
    }
    for (unsigned round = 0; round < rounds; round++) {
        for (int step = 0; step < 6; step++) advance(0.001);
        sum = fold_double(sum, bodies[round % BODIES].position[0]);
        for (int column = 0; column < 48; column++)
            sum = fold(sum, escape_time(column / 16.0f - 2, round % 32 / 32.0f));
        for (int i = 1; i <= 12; i++) {
            double x = i + round % 97 / 97.0;
            sum = fold_double(sum, sin(x) * exp(-x / 8) + log(x) + atan(x));
        }
    }
    return sum;
}
