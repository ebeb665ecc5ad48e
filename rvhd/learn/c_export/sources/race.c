/* The classes are scored a part of the dimensions at a time. After each part, those that trail the
 * leader by more than that part's gap drop out, and the race ends when one is left.
 */
#define PART $part

static const FLASH uint16_t gaps[] = $gaps;

static struct runner {
    uint16_t label;
    int32_t product; /* over this part */
    int32_t total;   /* of the finished parts' scores */
} runners[CLASSES];

static void run_part(size_t running, uint32_t first, uint32_t end)
{
    size_t i;

    for (; first < end; first += CHUNK) {
        size_t count = (size_t)smaller(CHUNK, end - first);

        make_query(first, count);
        for (i = 0; i < running; i++)
            runners[i].product += dot(runners[i].label, first, count);
    }
    for (i = 0; i < running; i++) {
        runners[i].total += score(runners[i].label, runners[i].product);
        runners[i].product = 0;
    }
}

/* Keeps the runners with at least this total, in their order, and returns how many they are. */
static size_t keep_runners(size_t running, int32_t least)
{
    size_t kept = 0;
    size_t i;

    for (i = 0; i < running; i++)
        if (runners[i].total >= least) {
            runners[kept].label = runners[i].label;
            runners[kept].total = runners[i].total;
            kept++;
        }
    return kept;
}

static int classify(void)
{
    size_t running = CLASSES;
    size_t part, i;

    for (i = 0; i < CLASSES; i++) {
        runners[i].label = (uint16_t)i;
        runners[i].total = 0;
    }
    for (part = 0; running > 1 && part * PART < DIM; part++) {
        int32_t best = INT32_MIN;

        run_part(running, (uint32_t)(part * PART), smaller((uint32_t)((part + 1) * PART), DIM));
        for (i = 0; i < running; i++)
            if (runners[i].total > best)
                best = runners[i].total;
        running = keep_runners(running, best - gaps[part]);
    }
    return (int)runners[0].label; /* the last gap is zero, so this is the first of the leaders */
}
