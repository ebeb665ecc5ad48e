"""The logic for users' instructions, generated from the expression trees of their declarations.

`units` joins it to a core, and `lanes` to the hypervector unit. Both build on `datapath`, which
turns trees into gates, and finds what instructions can share.
"""
