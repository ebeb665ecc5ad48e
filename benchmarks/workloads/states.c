/* Long chains of `if` over globals, as generators write them: a Petri net and a state chart. */
#include "workload.h"

#define EIGHT(x, p) x(p##0) x(p##1) x(p##2) x(p##3) x(p##4) x(p##5) x(p##6) x(p##7)
#define MANY(x) EIGHT(x, 0) EIGHT(x, 01) EIGHT(x, 02) EIGHT(x, 03) EIGHT(x, 04) EIGHT(x, 05) \
    EIGHT(x, 06) EIGHT(x, 07) EIGHT(x, 010) EIGHT(x, 011) EIGHT(x, 012) EIGHT(x, 013)

enum { PLACES = 6, CAPACITY = 5 };
static volatile int tokens[PLACES], colours[PLACES][CAPACITY + 1];

#define FROM(n) (n % PLACES)
#define TO(n) ((n + 1 + n / PLACES % 5) % PLACES)
#define TRANSITION(n)                                                            \
    if (tokens[FROM(n)] >= 2 && tokens[TO(n)] < CAPACITY &&                      \
        colours[FROM(n)][n % 3] == colours[FROM(n)][3 + n / 3 % 2] + n % 7) {    \
        int colour = colours[FROM(n)][n % 3];                                    \
        tokens[FROM(n)]--;                                                       \
        colours[TO(n)][tokens[TO(n)]++] = (colour + n) % 8;                      \
    }

__attribute__((noipa)) static void fire_transitions(void) { MANY(TRANSITION) }

static unsigned now;
static char button, jammed;

#define MOTOR(n)                                                                 \
    char mode##n, was_pressed##n, drives_up##n, drives_down##n;                  \
    unsigned since##n;                                                           \
    int position##n;                                                             \
    __attribute__((noipa)) static void step##n(void) {                           \
        char is_pressed = button >> n % 3 & 1;                                   \
        if (mode##n == 0) {                                                      \
            drives_up##n = drives_down##n = 0;                                   \
            if (is_pressed && !was_pressed##n) mode##n = position##n > 8 ? 2 : 1, since##n = now; \
        } else if (jammed && mode##n == 1) {                                     \
            mode##n = 3, since##n = now, drives_up##n = 0;                       \
        } else if (mode##n == 3) {                                               \
            if (now - since##n > 2 + n) mode##n = 2;                             \
        } else {                                                                 \
            drives_up##n = mode##n == 1, drives_down##n = mode##n == 2;          \
            position##n += drives_up##n - drives_down##n;                        \
            if (position##n <= 0 || position##n >= 12 + n) mode##n = 0;          \
        }                                                                        \
        was_pressed##n = is_pressed;                                             \
    }
#define STEP(n) step##n(), sum += position##n;

EIGHT(MOTOR, 0)

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1;
    for (unsigned round = 0; round < rounds; round++) {
        for (int place = 0; place < PLACES; place++) {
            tokens[place] = (place + round % 2) % 4 + 1;
            for (int i = 0; i < CAPACITY; i++) colours[place][i] = (place * 3 + i * i) % 8;
        }
        for (int pass = 0; pass < 4; pass++) fire_transitions();
        for (int tick = 0; tick < 12; tick++, now++) {
            button = now / 8, jammed = now % 32 == 5;
            EIGHT(STEP, 0)
        }
        sum = fold(sum, tokens[round % PLACES]);
    }
    return sum;
}
