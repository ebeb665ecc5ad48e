/* A network with 8-bit weights and inputs. A neuron's sum wraps at 32 bits. */
#define COLUMNS $columns

static int8_t scaled[COLUMNS] ALIGNED;

static void set_feature(size_t column, uint16_t value)
{
    scaled[column] = (int8_t)((int)((value & 255u) ^ 128u) - 128);
}

static uint32_t neuron(const FLASH int8_t *weights, const int8_t *inputs, size_t count,
                       int32_t bias)
{
    uint32_t sum = (uint32_t)bias;
#ifdef RVHD_XHD
    rvhd_hv_length(count);
    return sum + (uint32_t)rvhd_hv_dot_b(weights, inputs);
#else
    size_t i;

    for (i = 0; i < count; i++)
        sum += (uint32_t)(weights[i] * inputs[i]);
    return sum;
#endif
}
