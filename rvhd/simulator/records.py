"""The public name of trace records, which `rvhd.simulator.trace.records` describes."""

from rvhd.simulator.trace.records import (
    CROSSED,
    DTYPE,
    HOST_CALL,
    NO_INSTRUCTION,
    TAKEN,
    TRAPPED,
    Batch,
)

__all__ = ["CROSSED", "DTYPE", "HOST_CALL", "NO_INSTRUCTION", "TAKEN", "TRAPPED", "Batch"]
