"""Figures from Hernández-Cano, Zhuo, Yin and Imani, "Real-Time and Robust Hyperdimensional
Classification", GLSVLSI 2021. They are only printed beside ours, and enter no result.
"""

#: Points of accuracy, as means over its data sets.
SINGLE_PASS_OVER_NAIVE = 12.1
SINGLE_PASS_OVER_RETRAINED = 1.2
ITERATING_ADDS = 3.0
FEWER_ITERATIONS = 13.1
#: How many times less time and energy than a DNN, on an FPGA.
GAINS = {"training": (5.9, 9.4), "single pass": (17.1, 28.7), "inference": (3.5, 6.9)}
#: Table 2, by bits.
DIMS = {32: 1200, 16: 2000, 8: 3600, 4: 5600, 2: 7500, 1: 8800}
CPU_EDP = {32: 1.0, 16: 1.11, 8: 1.83, 4: 2.24, 2: 3.1, 1: 4.02}
FPGA_EDP = {32: 12.90, 16: 11.39, 8: 6.91, 4: 5.64, 2: 4.08, 1: 4.19}
#: Table 3, by bits: points lost at each of `plan.ERROR_RATES`. None is the DNN, whose first figure
#: is unclear in the copy that these come from.
LOSSES = {
    None: (3.9, 9.4, 16.3, 26.4, 40.0),
    1: (0.0, 0.0, 0.9, 3.1, 5.2),
    2: (0.0, 0.4, 1.4, 4.7, 7.9),
    4: (0.3, 1.1, 2.6, 7.3, 11.9),
    8: (1.2, 3.7, 5.5, 12.4, 18.7),
}
