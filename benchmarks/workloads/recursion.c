/* Calls and recursion: shallow and wide, deep and narrow, and mutual. */
#include "workload.h"

#define CALLED __attribute__((noinline)) static

CALLED int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

CALLED int takeuchi(int x, int y, int z) {
    if (y >= x) return z;
    return takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y));
}

CALLED int ackermann(int m, int n) {
    if (m == 0) return n + 1;
    return ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}

CALLED int queens(unsigned all, unsigned columns, unsigned rising, unsigned falling) {
    if (columns == all) return 1;
    int found = 0;
    for (unsigned open = all & ~(columns | rising | falling); open; open &= open - 1) {
        unsigned bit = open & -open;
        found += queens(all, columns | bit, (rising | bit) << 1, (falling | bit) >> 1);
    }
    return found;
}

CALLED int male(int n);
CALLED int female(int n) { return n ? n - male(female(n - 1)) : 1; }
CALLED int male(int n) { return n ? n - female(male(n - 1)) : 0; }

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1;
    for (unsigned round = 0; round < rounds; round++) {
        int odd = round & 1;
        sum = fold(sum, fibonacci(21 + odd));
        sum = fold(sum, takeuchi(17 + odd, 12, 6));
        sum = fold(sum, ackermann(3, 5 + odd));
        sum = fold(sum, queens(0x1FF >> odd, 0, 0, 0));
        sum = fold(sum, female(40 + odd));
    }
    return sum;
}
