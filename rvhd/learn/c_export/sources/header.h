#ifndef RVHD_${prefix}_H
#define RVHD_${prefix}_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ${PREFIX}_CLASSES $classes

/* Each class's label in UTF-8, and its length in bytes, since a label may hold a NUL. */
extern const char *const ${prefix}_labels[${PREFIX}_CLASSES];
extern const size_t ${prefix}_label_lengths[${PREFIX}_CLASSES];

$functions
#ifdef __cplusplus
}
#endif

#endif
