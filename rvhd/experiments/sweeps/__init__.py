"""A sweep of a design space: its points, its tables and its Pareto front."""
