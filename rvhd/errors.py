"""The root of every error that is the input's fault and not rvhd's."""


class RvhdError(Exception):
    """Bad source, data or options. The message is complete: commands print it and exit 1."""
