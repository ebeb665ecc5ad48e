"""The assembly kernels, installed as package data."""
