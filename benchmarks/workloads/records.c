/* Records: match names against patterns, sort them, chain them in a hash table, and digest them. */
#include <string.h>

#include "workload.h"

enum { RECORDS = 96, BUCKETS = 32 };
typedef struct record {
    char name[20];
    int32_t key;
    struct record *next;
} record;

static record records[RECORDS], *buckets[BUCKETS];

static int matches(const char *pattern, const char *text) {
    for (; *pattern; pattern++, text++) {
        if (*pattern == '*') return matches(pattern + 1, text) || (*text && matches(pattern, text + 1));
        if (!*text || (*pattern != '?' && *pattern != *text)) return 0;
    }
    return !*text;
}

__attribute__((noipa)) static unsigned bucket_of(const char *name) {
    unsigned hash = 5381;
    while (*name) hash = hash * 33 ^ *name++;
    return hash % BUCKETS;
}

static void sort(void) {
    for (int gap = 13; gap; gap /= 3)
        for (int i = gap; i < RECORDS; i++) {
            record moved = records[i];
            int at = i;
            for (; at >= gap && records[at - gap].key > moved.key; at -= gap) records[at] = records[at - gap];
            records[at] = moved;
        }
}

#define ROTATE(x, n) ((x) >> (n) | (x) << (32 - (n)))

__attribute__((noipa)) static uint32_t digest(const record *item, uint32_t a) {
    uint32_t words[40], b = 0x6A09E667, c = 0xBB67AE85, d = 0x3C6EF372, e = 0xA54FF53A;
    memcpy(words, item, 24);
    for (int i = 6; i < 40; i++) words[i] = words[i - 6] + (ROTATE(words[i - 2], 17) ^ words[i - 5] >> 3);
    for (int i = 0; i < 40; i++) {
        uint32_t next = e + words[i] + (ROTATE(a, 6) ^ ROTATE(a, 25)) + ((b & c) ^ (~b & d));
        e = d, d = c, c = ROTATE(b, 2), b = a, a = next;
    }
    return a + b + c + d + e;
}

uint32_t workload(unsigned rounds) {
    static const char *const patterns[] = {"a*b", "*c?d*", "?b*a*", "*dd"};
    uint32_t sum = 1;
    for (unsigned round = 0; round < rounds; round++) {
        uint32_t seed = 19 + round % 2;
        memset(records, 0, sizeof records);
        memset(buckets, 0, sizeof buckets);
        for (record *item = records; item < records + RECORDS; item++) {
            item->key = next_random(&seed);
            for (int i = 6 + seed % 12; i--;) item->name[i] = 'a' + next_random(&seed) % 4;
        }
        sort();
        for (record *item = records; item < records + RECORDS; item++) {
            record **bucket = &buckets[bucket_of(item->name)];
            item->next = *bucket, *bucket = item;
        }
        for (int i = 0; i < RECORDS; i++) {
            const record *found = buckets[bucket_of(records[i].name)];
            while (strcmp(found->name, records[i].name)) found = found->next;
            if (matches(patterns[i % COUNT(patterns)], found->name)) sum = digest(found, sum);
        }
    }
    return sum;
}
