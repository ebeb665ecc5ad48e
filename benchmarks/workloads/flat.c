/* A large program with no hot spot: some 50,000 instructions, most of them run once a round.
 * Each step is picked by a hash of its number, so no two functions are alike. */
#include "workload.h"

static uint32_t table[1024];

#define HASH(n) (((n) * 2654435761u ^ (n) * (n) * 40503u >> 3) * 2246822519u >> 8)
#define STEP_NUMBER(n)                                                           \
    switch (HASH(n) >> 12 & 7) {                                                 \
    case 0: a += table[HASH(n) % 1024] ^ b; break;                               \
    case 1: b ^= c * (HASH(n) % 2000 | 1); break;                                \
    case 2: c += a >> (HASH(n) % 13 + 1) ^ d; break;                             \
    case 3: table[HASH(n) % 1024] = d += a; break;                               \
    case 4: if ((a & 31) == HASH(n) % 32) table[b % 1024] += c; break;           \
    case 5: d ^= table[(c + HASH(n) % 512) % 1024]; break;                       \
    case 6: if (mode & 1 << HASH(n) % 4) b += d << 3, table[HASH(n) % 1024] ^= b; break; \
    case 7: a = (a << 7 | a >> 25) - c; break;                                   \
    }
#define EXPANDED(n) STEP_NUMBER(n##u)
#define NUMBERED(n) EXPANDED(n)
#define STEP NUMBERED(__COUNTER__)
#define STEPS STEP STEP STEP STEP STEP STEP STEP

#define DEFINE(name)                                                             \
    __attribute__((noinline)) static uint32_t name(uint32_t a, uint32_t mode) {  \
        uint32_t b = a * 3, c = ~a, d = a >> 9;                                  \
        STEPS STEPS STEPS STEPS STEPS                                            \
        return a + (b ^ c) + d;                                                  \
    }
#define CALL(name) sum = name(sum, round / 16);

#define TEN(x, p) x(p##0) x(p##1) x(p##2) x(p##3) x(p##4) x(p##5) x(p##6) x(p##7) x(p##8) x(p##9)
#define HUNDRED(x, p)                                                            \
    TEN(x, p##0) TEN(x, p##1) TEN(x, p##2) TEN(x, p##3) TEN(x, p##4)             \
    TEN(x, p##5) TEN(x, p##6) TEN(x, p##7) TEN(x, p##8) TEN(x, p##9)
#define HALF(x, p) HUNDRED(x, p##0) HUNDRED(x, p##1) HUNDRED(x, p##2)
#ifdef DOUBLED
#define ALL(x) HALF(x, f) HALF(x, g)
#else
#define ALL(x) HALF(x, f)
#endif

ALL(DEFINE)

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1;
    for (unsigned round = 0; round < rounds; round++) {
        ALL(CALL)
    }
    return sum;
}
