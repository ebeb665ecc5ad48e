// A little of what compilers emit: recursion, a jump table, packed fields, 64-bit and soft-float
// arithmetic, the heap, and formatted input and output.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct __attribute__((packed)) entry { char tag; int32_t value; int16_t weight; };

static int by_value(const void *a, const void *b) {
    const struct entry *x = a, *y = b;
    return (x->value > y->value) - (x->value < y->value);
}

static int ackermann(int m, int n) {
    return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

int main(void) {
    int count;
    if (scanf("%d", &count) != 1) return 2;
    struct entry *entries = malloc(count * sizeof *entries);
    uint64_t state = 1, sum = 0;
    for (int i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        entries[i] = (struct entry){i % 6, state >> 32, state >> 20};
    }
    qsort(entries, count, sizeof *entries, by_value);
    for (struct entry *e = entries; e < entries + count; e++) switch (e->tag) {
        case 0: sum += e->value / (e->weight | 1); break;
        case 1: sum ^= e->value % 1000; break;
        case 2: sum += sum / 977; break;
        case 3: sum -= (int)(e->weight * 0.37); break;
        case 4: sum <<= e->weight & 3; break;
        default: sum += (int64_t)e->value * e->weight;
    }
    printf("%u %d\n", (unsigned)sum, ackermann(2, count % 7));
    return 3;
}
