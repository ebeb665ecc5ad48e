"""The description of a chip: its core's timing, its memories and its technology."""
