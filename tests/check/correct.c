/* What a compiler and a C library do that a checker could take for mistakes. */
#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

struct padded { char tag; int value; short small; };
struct flags { unsigned a : 3, b : 7, c : 1; };
struct __attribute__((packed)) packed { char tag; int value; };
struct node { struct node *next; char name[]; };

static int ping[24], pong[24], third[4], fourth[4];
static char text[] = "the quick brown fox";
static jmp_buf escape;
static volatile int ten = 10;

static APART int small(int x) { return x + 1; }
static APART int keeps_temporaries(int a, int b, int c) { return small(a) * b + small(c) * a; }
APART int is_even(int n);
APART int is_odd(int n) { return n ? is_even(n - 1) : 0; }
APART int is_even(int n) { return n ? is_odd(n - 1) : 1; }

APART int total(int count, ...) {
    va_list rest;
    va_start(rest, count);
    int sum = 0;
    while (count--) sum += va_arg(rest, int);
    va_end(rest);
    return sum;
}

APART void bump(int *p) { ++*p; }
APART int many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) {
    bump(&j);
    return a + b + c + d + e + f + g + h + i + j;
}

APART int sum_of(const int *p, int n) { int s = 0; while (n--) s += *p++; return s; }
APART int sum_down(const int *end, int n) { int s = 0; while (n--) s += *--end; return s; }

APART int on_stack(int n) {
    int *more = alloca(n * sizeof *more), sum = 0;
    _Alignas(64) int aligned[2] = {n, n};
    for (int k = 1; k < 4; k++) {
        int varying[n + k];
        for (int i = 0; i < n; i++) varying[i] = more[i] = i;
        sum += sum_of(varying, n);
    }
    return sum + sum_of(more, n) + sum_of(aligned, 2);
}

APART __attribute__((noreturn)) void leave(int depth) {
    if (depth) leave(depth - 1);
    longjmp(escape, 1);
}

APART struct padded make(int x) { struct padded p; p.tag = 1; p.value = x; p.small = 2; return p; }
APART void set_b(struct flags *f) { f->b = ten; }
APART int unpack(struct packed *p) { return p[1].value; }
APART int maybe(int has) { int x; if (has) x = ten; bump(&has); return has > 1 && x > 3; }
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void) {
    int n = ten, sum = keeps_temporaries(n, n + 1, n + 2) + is_even(n) + on_stack(n);
    sum += total(n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10) + many(n, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    sum += maybe(n - 10) + maybe(1);
    if (!setjmp(escape)) leave(n);

    int *from = ping, *to = pong;
    for (int pass = 0; pass < ten; pass++) {
        for (int i = 0; i < 14 + ten; i++) to[i] = from[i] + i * pass;
        int *swap = from; from = to; to = swap;
    }
    for (int i = 0; i < ten - 6; i++) third[i] = fourth[i] + ping[i];
    sum += sum_of(ping, 24) + sum_of(pong, 24) + sum_of(third, 4) + sum_of(fourth, 4);
    sum += sum_down(ping + 24, 24) + sum_down(pong + 24, 24) + sum_down(third + 4, 4);
    qsort(ping, 24, sizeof *ping, compare);

    struct padded copies[2] = {make(n)};
    copies[1] = copies[0];
    struct flags flags;
    set_b(&flags);
    struct packed packed[2] = {{0, n}, {1, n}};
    if (copies[1].tag && flags.b == 10) sum += unpack(packed);

    struct node *list = NULL;
    for (int length = 0; length < ten + 3; length++) {
        char local[24], other[24];
        memcpy(local, text, length);
        local[length] = 0;
        struct node *node = malloc(sizeof *node + strlen(local) + 1);
        strcpy(node->name, local);
        strcat(strcpy(other, node->name), "x");
        if (strcmp(node->name, local) || strchr(node->name, '!') || !strncmp(other, "z", 9)) abort();
        node->next = list;
        list = node;
    }
    int *grown = calloc(2, sizeof *grown);
    for (int size = 3; size < 4 * ten; size++) {
        grown = realloc(grown, size * sizeof *grown);
        grown[size - 1] = grown[size - 2] + grown[0] + 1;
    }
    char line[80], *copy = strdup(list->name);
    long long wide = (long long)sum * 1000003 / (n - 17);
    snprintf(line, sizeof line, "%s %d %lld %.2f", copy, grown[30], wide, sum / 7.0);
    sscanf(line + 13, "%d", &n);
    for (struct node *next; list; list = next) next = list->next, free(list);
    free(grown);
    free(copy);
    puts(line);
    exit(n != 29);
}
