int ${prefix}_predict(const float *features)
{
    scale_floats(features);
    return classify();
}

#ifdef RVHD_DOUBLE
int ${prefix}_predict_double(const double *features)
{
    scale_doubles(features);
    return classify();
}
#endif
