"""Follows calls in native code, and counts each calling context apart.

A context is a chain of calls, or for `--measure`, just inside or outside. A machine that tracks
calls keeps a shadow call stack, and adds every count to a row of the current context as well as to
the whole run. Other machines run code that has none of this.
"""
