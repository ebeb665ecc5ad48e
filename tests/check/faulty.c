/* A mistake in each function. */
#include <stdlib.h>

#define APART __attribute__((noinline))

int table[8] = {1}, next[8] = {2};
volatile int eight = 8, sink;

APART void past_global(int *p) { for (int i = 0; i <= eight; i++) p[i] = i; }
APART void past_block(int *p) { p[eight] = 1; }
APART void after_free(int *p) { sink = p[0]; }
APART void never_set(int *p) { if (p[1] > 3) sink = 1; }

int main(void) {
    past_global(table);
    int *block = malloc(8 * sizeof *block);
    past_block(block);
    never_set(block);
    int *volatile kept = block;
    free(block);
    after_free(kept);
    free(kept);
    kept = realloc(kept, 4);
    return next[1];
}
