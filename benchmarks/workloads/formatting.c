/* The C library at work: print records, parse them back, and count them in a hash table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

typedef struct entry {
    struct entry *next;
    char *name;
    long total;
} entry;

static entry *buckets[64];

static entry *look_up(const char *name) {
    unsigned hash = 0;
    for (const char *c = name; *c; c++) hash = hash * 31 + *c;
    entry **place = &buckets[hash % COUNT(buckets)];
    while (*place && strcmp((*place)->name, name)) place = &(*place)->next;
    if (!*place) {
        *place = calloc(1, sizeof **place);
        (*place)->name = strdup(name);
    }
    return *place;
}

static uint32_t empty_table(uint32_t sum) {
    for (unsigned i = 0; i < COUNT(buckets); i++)
        while (buckets[i]) {
            entry *first = buckets[i];
            buckets[i] = first->next;
            sum = fold(sum, first->total);
            free(first->name);
            free(first);
        }
    return sum;
}

uint32_t workload(unsigned rounds) {
    static const char *const towns[] = {"north", "harbour", "mill", "bridge", "upper_field"};
    uint32_t sum = 1, seed = 19;
    for (unsigned round = 0; round < rounds; round++) {
        for (int i = 0; i < 100; i++) {
            char line[96], name[32];
            unsigned long r = next_random(&seed), code;
            long amount;
            int used;
            snprintf(line, sizeof line, "%s-%02lu %+8ld %#lx;%lu,%lo,%.3f", towns[r % 5], r >> 8 & 31,
                     (long)r % 100000, r, r >> 7, r >> 20, (r & 0xFFFF) / 64.0);
            sscanf(line, "%31s %ld %lx;%n", name, &amount, &code, &used);
            look_up(name)->total += amount;
            for (char *field = strtok(line + used, ",."); field; field = strtok(NULL, ",."))
                sum = fold(sum, strtoul(field, NULL, 10) ^ code);
        }
        sum = empty_table(sum);
    }
    return sum;
}
