/* Binary vectors all have the same length, so their dot products can be compared as they are. */
static int32_t score(size_t label, dot_product product)
{
    (void)label;
    return product;
}
