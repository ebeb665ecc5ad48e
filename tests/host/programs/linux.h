/* Enough to write a Linux program with no library. */
enum { AT_FDCWD = -100 };

static long call(long number, long first, long second, long third, long fourth, long fifth) {
    register long a0 __asm__("a0") = first, a1 __asm__("a1") = second, a2 __asm__("a2") = third;
    register long a3 __asm__("a3") = fourth, a4 __asm__("a4") = fifth, a5 __asm__("a5") = 0;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7) : "memory");
    return a0;
}
#define PADDED(n, a, b, c, d, e, ...) call(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define CALL(...) PADDED(__VA_ARGS__, 0, 0, 0, 0, 0)

static void show(long value) {
    char text[16], *start = text + sizeof text;
    unsigned long rest = value < 0 ? -value : value;
    *--start = ' ';
    do *--start = '0' + rest % 10; while (rest /= 10);
    if (value < 0) *--start = '-';
    CALL(64, 1, start, text + sizeof text - start);
}

__asm__(".text; .globl _start; _start: .option push; .option norelax; la gp, __global_pointer$;"
        ".option pop; lw a0, 0(sp); addi a1, sp, 4; call main; li a7, 94; ecall");
