/* Jump tables: a stack machine that counts Collatz steps, and a tokeniser's state machine. */
#include "workload.h"

enum { PUSH, LOAD, STORE, ADD, MULTIPLY, AND, HALVE, LESS, EQUAL, DUPLICATE, JUMP, UNLESS, HALT };
enum { LIMIT, START, VALUE, STEPS };

static const uint8_t collatz[] = {
    /*  0 */ LOAD, START, PUSH, 1, ADD, DUPLICATE, STORE, START, STORE, VALUE,
    /* 10 */ LOAD, VALUE, PUSH, 1, EQUAL, UNLESS, 25,
    /* 17 */ LOAD, LIMIT, LOAD, START, LESS, UNLESS, 0, HALT,
    /* 25 */ LOAD, STEPS, PUSH, 1, ADD, STORE, STEPS,
    /* 32 */ LOAD, VALUE, DUPLICATE, PUSH, 1, AND, UNLESS, 46,
    /* 40 */ PUSH, 3, MULTIPLY, PUSH, 1, ADD,
    /* 46 */ HALVE, STORE, VALUE, JUMP, 10,
};

__attribute__((noipa)) static void interpret(const uint8_t *code, uint32_t *variables) {
    uint32_t stack[16], *top = stack;
    for (const uint8_t *next = code;;) {
        switch (*next++) {
        case PUSH: *++top = *next++; break;
        case LOAD: *++top = variables[*next++]; break;
        case STORE: variables[*next++] = *top--; break;
        case ADD: top--, top[0] += top[1]; break;
        case MULTIPLY: top--, top[0] *= top[1]; break;
        case AND: top--, top[0] &= top[1]; break;
        case HALVE: *top >>= 1; break;
        case LESS: top--, top[0] = top[0] < top[1]; break;
        case EQUAL: top--, top[0] = top[0] == top[1]; break;
        case DUPLICATE: top++, top[0] = top[-1]; break;
        case JUMP: next = code + *next; break;
        case UNLESS: next = *top-- ? next + 1 : code + *next; break;
        case HALT: return;
        }
    }
}

__attribute__((noipa)) static uint32_t tokenise(const char *text, uint32_t sum) {
    enum { SPACE, NAME, NUMBER, FRACTION, STRING, ESCAPE, COMMENT } state = SPACE;
    for (char c; (c = *text++);) {
        int is_digit = c >= '0' && c <= '9', is_letter = c >= 'a' && c <= 'z';
        switch (state) {
        case SPACE:
            state = is_letter ? NAME : is_digit ? NUMBER : c == '"' ? STRING : c == '#' ? COMMENT : SPACE;
            break;
        case NAME: sum += c, state = is_letter || is_digit ? NAME : SPACE; break;
        case NUMBER: sum = sum * 10 + c, state = is_digit ? NUMBER : c == '.' ? FRACTION : SPACE; break;
        case FRACTION: sum ^= c, state = is_digit ? FRACTION : SPACE; break;
        case STRING: sum -= c, state = c == '"' ? SPACE : c == '\\' ? ESCAPE : STRING; break;
        case ESCAPE: sum <<= 1, state = STRING; break;
        case COMMENT: state = c == '\n' ? SPACE : COMMENT; break;
        }
    }
    return sum;
}

uint32_t workload(unsigned rounds) {
    static const char alphabet[] = "abcxyz0123456..   \n\n\n\"\"\\#+(),;=e";
    static char text[8000];
    uint32_t sum = 1, seed = 11;
    for (unsigned i = 0; i + 1 < sizeof text; i++) text[i] = alphabet[next_random(&seed) % 32];
    for (unsigned round = 0; round < rounds; round++) {
        uint32_t start = round % 500 * 40, variables[] = {start + 40, start, 0, 0};
        interpret(collatz, variables);
        sum = tokenise(text + round % 64, fold(sum, variables[STEPS]));
    }
    return sum;
}
