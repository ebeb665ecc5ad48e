/* Through tohost: prints "ok:" on the console, then four bytes of the file that it is given. */
typedef unsigned long long word;
volatile word tohost __attribute__((aligned(64))), fromhost __attribute__((aligned(64)));
static volatile word block[8];
static word arguments[128];
char stack[4096] __attribute__((aligned(16)));

static int call(int number, int a, long b, int c, int d) {
    block[0] = number, block[1] = a, block[2] = (unsigned long)b, block[3] = c, block[4] = d;
    if (number == 2011) block[1] = (unsigned)a;
    __asm__ volatile("" ::: "memory");
    tohost = (unsigned long)block;
    while (!fromhost) {}
    fromhost = 0;
    __asm__ volatile("" ::: "memory");
    return block[0];
}

void test(void) {
    for (const char *c = "ok:"; *c; c++) {
        tohost = 0x0101ull << 48 | *c;
        while (tohost) {}
        fromhost = 0;
    }
    call(2011, (long)arguments, sizeof arguments, 0, 0);
    const char *name = (const char *)(long)arguments[2], *volatile end = name;
    while (*end) end++;
    char text[4];
    int file = call(56, -100, (long)name, end - name + 1, 0);
    call(62, file, 3, 0, 0);
    call(64, 1, (long)text, call(63, file, (long)text, sizeof text, 0), 0);
    call(57, file, 0, 0, 0);
    tohost = -call(57, file, 0, 0, 0) << 1 | 1;
    for (;;) {}
}

__asm__(".text; .globl _start; _start: la sp, stack + 4096; j test");
