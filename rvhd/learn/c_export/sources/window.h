/* A sample is a window of consecutive rows, the oldest first. A row has a number for each channel. */
#define ${PREFIX}_WINDOW_ROWS $rows
#define ${PREFIX}_CHANNELS $columns
