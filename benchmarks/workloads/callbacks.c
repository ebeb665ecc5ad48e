/* Function pointers: the library's sort and search, and a tree of objects with methods. */
#include <stdlib.h>

#include "workload.h"

typedef struct node {
    uint32_t (*evaluate)(const struct node *, uint32_t);
    const struct node *left, *right;
    uint32_t constant;
} node;

#define LEFT self->left->evaluate(self->left, x)
#define RIGHT self->right->evaluate(self->right, x)
#define METHOD(name, value) \
    static uint32_t name(const node *self, uint32_t x) { return (void)self, (void)x, value; }

METHOD(constant, self->constant)
METHOD(variable, x)
METHOD(plus, LEFT + RIGHT)
METHOD(minus, LEFT - RIGHT)
METHOD(times, LEFT * (RIGHT | 1))
METHOD(differ, LEFT ^ RIGHT)
METHOD(either, x & self->constant & 7 ? LEFT : RIGHT)

static node nodes[511];
static uint32_t keys[1500];

static void grow_tree(uint32_t *seed) {
    static uint32_t (*const methods[])(const node *, uint32_t) = {plus, minus, times, differ, either};
    for (unsigned i = 0; i < COUNT(nodes); i++) {
        uint32_t choice = next_random(seed);
        if (2 * i + 2 < COUNT(nodes))
            nodes[i] = (node){methods[choice % 5], &nodes[2 * i + 1], &nodes[2 * i + 2], choice};
        else
            nodes[i] = (node){choice & 64 ? constant : variable, NULL, NULL, choice};
    }
}

static int by_value(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static int by_low_half(const void *a, const void *b) {
    int difference = (uint16_t)*(const uint32_t *)a - (uint16_t)*(const uint32_t *)b;
    return difference ? difference : by_value(a, b);
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 7;
    for (unsigned round = 0; round < rounds; round++) {
        grow_tree(&seed);
        for (unsigned x = 0; x < 200; x++) sum = fold(sum, nodes[0].evaluate(&nodes[0], x));
        for (unsigned i = 0; i < COUNT(keys); i++) keys[i] = next_random(&seed);
        int (*order)(const void *, const void *) = round & 1 ? by_value : by_low_half;
        qsort(keys, COUNT(keys), sizeof *keys, order);
        for (unsigned i = 0; i < COUNT(keys); i += 3)
            sum = fold(sum, *(uint32_t *)bsearch(&keys[i], keys, COUNT(keys), sizeof *keys, order));
    }
    return sum;
}
