"""All that differs between operating systems. No other module asks which one it runs on.

`posix` and `windows` define the same names, and `posix` says what each is for. Only one is loaded.
"""

import sys

if sys.platform == "win32":
    from rvhd.platforms import windows as platform
else:
    from rvhd.platforms import posix as platform

__all__ = ["platform"]
