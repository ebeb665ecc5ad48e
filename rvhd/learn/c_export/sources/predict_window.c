#define ROWS $rows

int ${prefix}_predict(const float *features)
{
    size_t row;

    begin_sequence();
    for (row = 0; row < ROWS; row++) {
        scale_floats(features + row * COLUMNS);
        add_row();
    }
    return classify();
}

#ifdef RVHD_DOUBLE
int ${prefix}_predict_double(const double *features)
{
    size_t row;

    begin_sequence();
    for (row = 0; row < ROWS; row++) {
        scale_doubles(features + row * COLUMNS);
        add_row();
    }
    return classify();
}
#endif
