"""The compiled engines: a native interpreter and a region translator, generated through LLVM."""

from rvhd.simulator.engine.engine import Engine, EngineChoice, Runner

__all__ = ["Engine", "EngineChoice", "Runner"]
