/* Unpredictable branches and longjmp: four in a row, searched until a budget of positions is spent. */
#include <setjmp.h>
#include <string.h>

#include "workload.h"

enum { COLUMNS = 7, ROWS = 6, STRIDE = ROWS + 2, WIN = 10000 };

typedef struct {
    int8_t cells[(COLUMNS + 2) * STRIDE + 1]; /* an empty border surrounds the board */
    uint8_t heights[COLUMNS];
} position;

static jmp_buf out_of_budget;
static int budget, best_column;

/* Drops a piece, and scores the lines that it lengthens. */
static int drop(position *p, int column, int player) {
    static const int directions[] = {1, STRIDE - 1, STRIDE, STRIDE + 1};
    int cell = (column + 1) * STRIDE + ++p->heights[column], score = 0;
    p->cells[cell] = player;
    for (unsigned d = 0; d < COUNT(directions); d++) {
        int length = 1, step = directions[d];
        for (int at = cell + step; p->cells[at] == player; at += step) length++;
        for (int at = cell - step; p->cells[at] == player; at -= step) length++;
        if (length >= 4) return WIN;
        score += length * length;
    }
    return score;
}

static int search(const position *p, int player, int depth, int alpha, int beta, int is_root) {
    static const int order[COLUMNS] = {3, 2, 4, 1, 5, 0, 6};
    if (--budget < 0) longjmp(out_of_budget, 1);
    for (int i = 0; i < COLUMNS && alpha < beta; i++) {
        if (p->heights[order[i]] == ROWS) continue;
        position next = *p;
        int score = drop(&next, order[i], player);
        if (score < WIN && depth > 1)
            score -= search(&next, -player, depth - 1, score - beta, score - alpha, 0);
        if (score > alpha) {
            alpha = score;
            if (is_root) best_column = order[i];
        }
    }
    return alpha;
}

static int choose(const position *p, int player) {
    budget = 1500;
    if (!setjmp(out_of_budget))
        for (int depth = 1; depth < 20; depth++) search(p, player, depth, -4 * WIN, 4 * WIN, 1);
    return best_column;
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 23;
    position board = {0};
    int moves = 0;
    for (unsigned round = 0; round < rounds; round++) {
        int player = moves & 1 ? 1 : -1, column = choose(&board, player);
        sum = fold(sum, column);
        if (moves < 4) column = next_random(&seed) % COLUMNS;
        if (board.heights[column] == ROWS || drop(&board, column, player) == WIN || ++moves == 30) {
            memset(&board, 0, sizeof board);
            moves = 0;
        }
    }
    return sum;
}
