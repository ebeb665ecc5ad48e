/* This model's scaling is too steep for 64-bit integers. */
static void scale_floats(const float *row)
{
    size_t i;

    for (i = 0; i < COLUMNS; i++)
        set_feature(i, scale_double(&ranges[i], (double)row[i]));
}
