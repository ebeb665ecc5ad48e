static dot_product products[CLASSES];

/* The first class with the highest score. */
static int classify(void)
{
    int32_t best = INT32_MIN;
    size_t winner = 0;
    size_t label;
    uint32_t first;

    for (first = 0; first < DIM; first += CHUNK) {
        size_t count = (size_t)smaller(CHUNK, DIM - first);

        make_query(first, count);
        for (label = 0; label < CLASSES; label++)
            products[label] = (first ? products[label] : 0) + dot(label, first, count);
    }
    for (label = 0; label < CLASSES; label++) {
        int32_t own = score(label, products[label]);

        if (own > best) {
            best = own;
            winner = label;
        }
    }
    return (int)winner;
}
