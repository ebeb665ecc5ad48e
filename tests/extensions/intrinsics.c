/* Returns 0, or the line of the first check that fails. */
#include "intrinsics.h"

#define CHECK(condition) if (!(condition)) return __LINE__

static volatile unsigned three = 3;

static int check(void)
{
    signed char a[200] __attribute__((aligned(128))), b[200] __attribute__((aligned(128)));
    int dot = 0;
    for (int i = 0; i < 200; i++) {
        a[i] = i, b[i] = -1 - i % 3;
        dot += a[i] * b[i];
    }
    rvhd_hv_length(200);
    CHECK(rvhd_hv_dot_b(a, b) == dot);
    a[1] += 5; /* the same call again must see it */
    CHECK(rvhd_hv_dot_b(a, b) == dot - 10);
    CHECK((int)rvhd_hv_high() == -1);
    CHECK(rvhd_hv_length(2) == 200);
    CHECK(rvhd_hv_dot_b(a, b) == -12 && rvhd_hv_dot_b(a, b) < 0);
    rvhd_v_offset(b, a, 100);
    CHECK(b[0] == 100 && b[1] == 106 && b[2] == -3);
    CHECK(rvhd_v_distance(a, b) == 200);

    unsigned n = three;
    CHECK(rvhd_mac(rvhd_mac(n, n, n), n, 2) == 18 && n == 3);
    CHECK(rvhd_pick(n, 5, 6) == 5 && rvhd_pick(0, 5, 6) == 6);
    CHECK(rvhd_field(rvhd_field(0xABCDEF12, 8, 20), 4, 8) == 0xDE);
    CHECK(rvhd_add_shifted(n, 0x30, -4) == 6);
    CHECK(rvhd_rsubi(n, -2048) == -2051u);

    unsigned words[3] = {7, 8, n}, copies[3] = {0}, *from = words, *to = copies + 2;
    for (int i = 0; i < 3; i++)
        rvhd_sw_post(rvhd_lw_post(4, &from), -4, &to);
    CHECK(copies[0] == 3 && copies[2] == 7 && from == words + 3);
    CHECK(rvhd_lw_indexed(1, copies) == 8);
    const char *text = "hi";
    CHECK(rvhd_lbu_next(&text) == 'h' && *text == 'i');

    unsigned before = rvhd_tallied();
    rvhd_tally(n), rvhd_tally(n);
    CHECK(before == 0 && rvhd_tallied() == 6);
    return 0;
}

void _start(void)
{
    int line = check();
    __asm__ volatile("mv a0, %0\nli a7, 93\necall" : : "r"(line));
}
