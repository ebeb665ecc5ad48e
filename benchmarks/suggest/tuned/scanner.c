/* A state machine that tells numbers, names and strings apart. */
#include "workload.h"

enum state { START, INTEGER, FRACTION, EXPONENT, NAME, STRING, ESCAPE, STATES };
static char text[1024];
static uint32_t counts[STATES];

static enum state next_state(enum state state, char c) {
    int is_digit = c >= '0' && c <= '9', is_letter = (c | 32) >= 'a' && (c | 32) <= 'z';
    switch (state) {
    case START: return is_digit ? INTEGER : is_letter ? NAME : c == '"' ? STRING : START;
    case INTEGER: return is_digit ? INTEGER : c == '.' ? FRACTION : START;
    case FRACTION: return is_digit ? FRACTION : c == 'e' ? EXPONENT : START;
    case EXPONENT: return is_digit || c == '-' ? EXPONENT : START;
    case NAME: return is_digit || is_letter || c == '_' ? NAME : START;
    case STRING: return c == '"' ? START : c == '\\' ? ESCAPE : STRING;
    default: return STRING;
    }
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, sum = 0;
    for (int i = 0; i < 1024; i++) text[i] = "0123456789..eeabcxyz_-\"\\    ,;+("[next_random(&seed) % 32];
    while (rounds--) {
        enum state state = rounds % STATES;
        for (int i = 0; i < 1024; i++) counts[state = next_state(state, text[i])]++;
        sum = fold(sum, counts[rounds % STATES]);
    }
    return sum;
}
