/* A score is a dot product over the length of the class's vector, with FRACTION_BITS. */
#define FRACTION_BITS $fraction_bits

static const FLASH struct length {
    uint32_t reciprocal; /* 2^32 over the length, after the shift */
    uint8_t shift;       /* brings a dot product into 32 bits */
} lengths[CLASSES] = $lengths;

static int32_t score(size_t label, int64_t product)
{
    int64_t narrowed = as_signed((uint32_t)shifted_right((uint64_t)product, lengths[label].shift));

    return as_signed((uint32_t)((uint64_t)(narrowed * lengths[label].reciprocal)
                                >> (32 - FRACTION_BITS)));
}
