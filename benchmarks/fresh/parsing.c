/* Parsing: a recursive descent through JSON text. */
#include "workload.h"

char text[] = "{\"station\": \"North Ridge\", \"height\": 1874, \"open\": true, \"readings\": "
              "[{\"hour\": 6, \"wind\": [12, 15, 9], \"note\": \"light snow, then clearing\"}, "
              "{\"hour\": 18, \"wind\": [31, 44, 27], \"note\": null}], \"pressure\": 101325}";
static const char *at;

static uint32_t value(void) {
    uint32_t found = 0;
    while (*at == ' ' || *at == ',' || *at == ':') at++;
    if (*at == '{' || *at == '[') {
        for (at++; *at != '}' && *at != ']';) found += value();
        at++;
    } else if (*at == '"') {
        while (*++at != '"') found++;
        at++;
    } else if (*at >= '0' && *at <= '9') {
        while (*at >= '0' && *at <= '9') found = 10 * found + *at++ - '0';
    } else {
        for (found = *at == 't'; *at >= 'a' && *at <= 'z';) at++;
    }
    return found;
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1;
    for (unsigned round = 0; round < rounds; round++) {
        at = text;
        sum = fold(sum, value());
    }
    return sum;
}
