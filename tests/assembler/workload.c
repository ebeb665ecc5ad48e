/* One of each thing that makes GCC emit a different kind of line. Returns a checksum. */
#include <stddef.h>
#include <stdint.h>

struct record { int16_t key; char name[70]; uint64_t total; };

int s1 = 3, a0[40], x1;                      /* names that look like registers */
static uint8_t scratch[300];
const char *const words[] = {"accumulate", "late", "", "tab\t\"quote\"\\", "caf\xc3\xa9", "ulate"};
const double halves[] = {0.5, -1.25};
volatile int shift = 37, choice = 4;
extern int optional(void) __attribute__((weak));
__attribute__((section(".fast"), noinline)) int twice(int x) { return 2 * x; }
__attribute__((cold, noinline)) int rarely(int x) { return x ^ 0x5a5a5a5a; }
int alias(int) __attribute__((alias("twice")));

#ifdef NEEDS_START_UP
__thread int per_thread = 11, per_thread_zero;
__attribute__((constructor)) static void early(void) { s1 += per_thread++ + per_thread_zero++; }
#endif

__attribute__((noinline)) static int pick(int which, int x) {
    switch (which) {
    case 0: return x + 1;
    case 1: return x * 7;
    case 2: return x / 3;
    case 3: return x % 5;
    case 4: return twice(x);
    case 5: return rarely(x);
    case 6: return alias(x) - 100000;
    default: return -x;
    }
}

__attribute__((noinline)) static uint32_t mix(const struct record *record) {
    const char *end = record->name;
    while (*end) end++;
    return record->key + (end - record->name) + (uint32_t)(record->total >> 20);
}

#define STEP sum = sum * 33 + a0[sum % 40]; a0[sum & 31] ^= sum >> 3;
#define TEN(x) x x x x x x x x x x

int main(void) {
    static void *const places[] = {&&first, &&second};
    struct record one = {-5, "a name", 0x123456789abcdefull}, many[3] = {{0}};
    uint32_t sum = optional ? optional() : s1;
    many[choice % 3] = one;
    for (size_t i = 0; i < sizeof scratch; i++) scratch[i] = 7;
    for (int i = 0; i < 299; i++) scratch[i] = scratch[i + 1];
    for (int i = 0; i < 8; i++) sum += pick(i, sum & 0xffff) + mix(&many[i % 3]);
    for (int i = 0; i < 6; i++)
        for (const char *c = words[i]; *c; c++) sum = sum * 31 + (uint8_t)*c;
    for (int n = shift; n >= 0; n -= 37) {
        for (int m = n; m <= n + 9; m += 9) {
            int64_t wide = -(int64_t)one.total - sum;
            uint64_t all = (wide >> m) ^ ((uint64_t)wide >> m) * 3 ^ ((uint64_t)wide << m) * 5;
            sum += (uint32_t)all + (uint32_t)(all >> 32);
        }
    }
    sum += __builtin_memcmp(words[choice - 4], words[1], choice) < 0;
    for (x1 = 0; x1 < choice; x1++) { TEN(TEN(STEP)) }
    goto *places[choice & 1];
first:
    sum += scratch[choice];
second:
#ifdef __riscv
    __asm__ volatile("1: addi %0, %0, 0 # inline\n\tbeqz zero, 2f; j 1b\n2:" : "+r"(sum));
#endif
    return (sum ^ sum >> 8 ^ sum >> 16 ^ sum >> 24) % 251;
}
