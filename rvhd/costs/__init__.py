"""Turns a run's counts into cycles, energy and area, and reports them."""
