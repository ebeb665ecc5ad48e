"""The declarations in the forms that other tools read, so that none of them needs patching."""
