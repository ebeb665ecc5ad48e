from rvhd.errors import RvhdError


class DeclarationError(RvhdError):
    """A mistake in the declaration of an instruction."""
