/* A sample is a window of consecutive rows, the oldest first. Each row holds every channel. */
#define ${PREFIX}_WINDOW_ROWS $rows
#define ${PREFIX}_CHANNELS $columns
