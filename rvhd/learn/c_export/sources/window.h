/* A sample is a window of consecutive rows, the oldest first: features[row * CHANNELS + channel]. */
#define ${PREFIX}_WINDOW_ROWS $rows
#define ${PREFIX}_CHANNELS $columns
