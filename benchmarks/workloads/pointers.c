/* Pointer chasing: a ring of 2 MiB in random order, a search tree, and a merge-sorted list. */
#include <stdlib.h>

#include "workload.h"

typedef struct node {
    struct node *left, *right;
    uint32_t key, visits;
} node;

enum { RING = 1 << 17, TREE = 4000, LIST = 2000 };

static node *make_ring(uint32_t *seed) {
    node *ring = malloc(RING * sizeof *ring);
    for (unsigned i = 0; i < RING; i++) ring[i] = (node){NULL, &ring[i], i, 0};
    for (unsigned i = RING - 1; i; i--) {
        node *other = &ring[next_random(seed) % i], *next = other->right;
        other->right = ring[i].right;
        ring[i].right = next;
    }
    return ring;
}

static node **find(node **place, uint32_t key) {
    while (*place && (*place)->key != key)
        place = key < (*place)->key ? &(*place)->left : &(*place)->right;
    return place;
}

static node *merge_sort(node *list) {
    if (!list || !list->right) return list;
    node *middle = list;
    for (node *fast = list->right; fast && fast->right; fast = fast->right->right)
        middle = middle->right;
    node *second = middle->right, *sorted, **tail = &sorted;
    middle->right = NULL;
    list = merge_sort(list), second = merge_sort(second);
    while (list && second) {
        node **smaller = list->key < second->key ? &list : &second;
        *tail = *smaller;
        tail = &(*smaller)->right;
        *smaller = *tail;
    }
    *tail = list ? list : second;
    return sorted;
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 13;
    node *walker = make_ring(&seed), *pool = malloc(TREE * sizeof *pool);
    for (unsigned round = 0; round < rounds; round++) {
        for (int step = 0; step < 10000; step++) {
            sum += walker->key + walker->visits++;
            walker = walker->right;
        }
        node *root = NULL, *unused = pool;
        for (int i = 0; i < TREE; i++) {
            uint32_t key = next_random(&seed) % 8192;
            node **place = find(&root, key);
            if (!*place) *(*place = unused++) = (node){NULL, NULL, key, 0};
            sum += (*place)->visits++;
        }
        for (int i = 0; i < LIST; i++) pool[i].right = i + 1 < LIST ? &pool[i + 1] : NULL;
        for (node *item = merge_sort(pool); item; item = item->right) sum = fold(sum, item->key);
    }
    return sum;
}
