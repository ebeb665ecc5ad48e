/* Heap sort, merge sort and insertion sort. */
#include "workload.h"

static int32_t items[256], spare[256];

static void sift(int root, int count) {
    for (int next; (next = 2 * root + 1) < count; root = next) {
        if (next + 1 < count && items[next] < items[next + 1]) next++;
        if (items[root] >= items[next]) return;
        int32_t held = items[root];
        items[root] = items[next], items[next] = held;
    }
}

static void merge_sort(int32_t *v, int count) {
    if (count <= 8) {
        for (int i = 1, j; i < count; i++) {
            int32_t held = v[i];
            for (j = i; j && v[j - 1] > held; j--) v[j] = v[j - 1];
            v[j] = held;
        }
        return;
    }
    int half = count / 2, i = 0, j = half, k = 0;
    merge_sort(v, half), merge_sort(v + half, count - half);
    while (i < half) spare[k++] = j < count && v[j] < v[i] ? v[j++] : v[i++];
    while (k--) v[k] = spare[k];
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, sum = 0;
    while (rounds--) {
        for (int i = 0; i < 256; i++) items[i] = next_random(&seed);
        merge_sort(items, 256);
        sum = fold(sum, items[100]);
        for (int i = 0; i < 128; i++) items[i] = next_random(&seed);
        for (int i = 63; i >= 0; i--) sift(i, 128);
        for (int i = 127; i; i--) sum += items[0] ^ i, items[0] = items[i], sift(0, i);
    }
    return sum;
}
