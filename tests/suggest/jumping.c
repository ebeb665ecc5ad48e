/* With an argument of 0, each function takes only its plainest path. Others take the rest. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))
typedef unsigned word;

static word mix(word a, word b) { return ((a << 5 | a >> 27) ^ b) + (b >> 3); }

static word first(word a, word b, word c, word d) { return a + 1; }
static word second(word a, word b, word c, word d) { return a ^ b * 3 ^ c; }
static word third(word a, word b, word c, word d) { return mix(c, d) - b; }
static const struct {
    word (*run)(word, word, word, word);
    const char *name;
} commands[] = {{first, "first"}, {second, "second"}, {third, "third"}};

APART word call_record(word n, word x) {
    word b = x << 3, c = b ^ x, d = c >> 2;
    return commands[n].run(d + x, b, c, d) + 1;
}

APART word tail_call_record(word n, word x) {
    word b = x << 3, c = b ^ x, d = c >> 2;
    return commands[n].run(d + x, b, c, d);
}

APART word cases(word n, word x) {
    word shifted = x << 4, mixed = shifted ^ x, y = (mixed >> 3) + x;
    switch (n) {
    case 0: y ^= y << 7; /* falls through */
    case 1: y += y >> 5; /* falls through */
    case 2: return y ^ 9;
    case 3: return shifted;
    case 4: return mixed + y;
    case 5: return shifted - mixed;
    case 6: return y * mixed;
    }
    return 0;
}

APART word threaded(word n, word x) {
    static const struct { void *label; word amount; } steps[] = {{&&a, 3}, {&&b, 5}, {&&c, 7}};
    void *volatile copy = steps[n % 3].label;
    word shifted = x << 4, mixed = shifted ^ x, y = (mixed >> 3) + x;
    if (n > 8) goto *copy;
    goto *steps[n % 3].label;
c:  y += shifted;
b:  y ^= mixed;
a:  return mix(y, steps[n % 3].amount);
}

APART word by_difference(word n, word x) {
    static const int offsets[] = {&&a - &&a, &&b - &&a, &&c - &&a};
    word y = mix(x, 5);
    goto *(&&a + offsets[n]);
a:  y = y << 3 ^ x;
b:  y = (y >> 2) + x;
c:  return y ^ 77;
}

static jmp_buf escape;
APART void may_escape(word n, word x) { if (n && x % 7 == 0) longjmp(escape, x | 1); }
APART word escaping(word n, word x) {
    volatile word y = x;
    word thrown = setjmp(escape);
    if (thrown) return mix(thrown, y);
    y = mix(y, x);
    may_escape(n, y);
    return mix(y, 3);
}

APART word aliasing(word *p, word *q, word x) {
    word a = p[0];
    *q = mix(a, x);
    return (p[0] ^ a) + p[1];
}

word (*volatile chosen)(word, word, word, word);

int main(int argc, char **argv) {
    word n = atoi(argv[argc - 1]), x = 1, cells[3] = {1, 2, 3};
    chosen = n & 1 ? third : first;
    for (int i = 0; i < 300; i++) {
        x = mix(x, call_record(n % 3, x));
        x = mix(x, tail_call_record(n % 3, x));
        x = mix(x, cases(n % 8, x));
        x = mix(x, threaded(n, x));
        x = mix(x, by_difference(n % 3, x));
        x = mix(x, escaping(n, x));
        x = mix(x, aliasing(cells, cells + 2 - n % 3, x));
        x = chosen(x, x << 2, (x << 2) ^ i, i);
    }
    printf("%08x\n", x);
}
