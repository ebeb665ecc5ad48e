#define ${PREFIX}_FEATURES $features

/* Returns the class of one sample, as an index into ${prefix}_labels.
 *
 * The sample is ${PREFIX}_FEATURES numbers in the units of the training data. NaN marks a missing
 * value, and the training median stands in. A value beyond the training range, or an infinity,
 * counts as that range's end. Calls must not overlap, because they share static memory.
 */
int ${prefix}_predict(const float *features);

#ifdef RVHD_DOUBLE
/* The same, for numbers that have more digits than a float holds. */
int ${prefix}_predict_double(const double *features);
#endif
