"""The compiled engines: a native interpreter and a region translator, generated through LLVM."""
