"""Names the extension that an illegal instruction belongs to, from what its program records."""

import re

from rvhd.isa import encoding
from rvhd.isa.march import extension_names, is_known
from rvhd.isa.sizes import is_compressed
from rvhd.isa.stamps import stamped_mnemonic

REBUILD = "build it with -march=rv32im -mabi=ilp32"
_CUSTOM = (encoding.CUSTOM_0, encoding.CUSTOM_1, encoding.CUSTOM_2, encoding.CUSTOM_3)
FLOAT_OPCODES = (0x07, 0x27, 0x43, 0x47, 0x4B, 0x4F, 0x53)
FLOAT_CSRS = (1, 2, 3)
_FLOAT = r"[fdq]|z[fdh]\w+"
_VECTOR = r"v|zve\w+"
#: By major opcode, the extensions that have instructions there.
_OWNERS = {
    0x2F: r"za\w+",
    0x57: _VECTOR,
    0x77: r"p|zv[kb]\w+",
    **dict.fromkeys(FLOAT_OPCODES, _FLOAT),
    **dict.fromkeys((0x07, 0x27), f"{_FLOAT}|{_VECTOR}"),  # loads and stores
    **dict.fromkeys((encoding.OP, encoding.OP_IMM), r"z[bk]\w*"),
    **dict.fromkeys((encoding.LOAD, encoding.STORE), "zilsd"),
    **dict.fromkeys(_CUSTOM, r"x\w+"),
    encoding.MISC_MEM: r"zicbo\w",
    encoding.SYSTEM: r"h|s\w+|zawrs|zimop",
}
_CSR_OWNERS = {
    **dict.fromkeys(FLOAT_CSRS, _FLOAT),
    **dict.fromkeys((0x008, 0x009, 0x00A, 0x00F, 0xC20, 0xC21, 0xC22), _VECTOR),
    0x015: "zkr",
}


def recorded_cause(word: int, architecture: str, stamps: bytes) -> str:
    """Why `word` is illegal, as far as the program's stamps and attributes say.

    `architecture` is the ELF attribute, such as `rv32i2p1_zbb1p0`.
    """
    if mnemonic := stamped_mnemonic(stamps, word):
        return f"it is {mnemonic}, so load its extension with --ext"
    if is_compressed(word):
        owners = r"[fd]|zc\w+" if word & 0xFFFF else ""
    elif word & 0x7F == encoding.SYSTEM and word & 0x3000:  # it accesses a CSR
        owners = _CSR_OWNERS.get(word >> 20, "")
    else:
        owners = _OWNERS.get(word & 0x7F, "")
    lacking = (name for name in extension_names(architecture) if not is_known(name))
    names = [name.capitalize() for name in lacking if re.fullmatch(owners, name)]
    if not names:
        return ""
    remedy = "declare its instructions and give --ext, or " if word & 0x7F in _CUSTOM else ""
    return f"the program was built for {', '.join(names)}, which rvhd lacks; {remedy}{REBUILD}"


def likely_cause(word: int) -> str:
    """Why `word` may be illegal, judging by the word alone."""
    if word & 0x7F in _CUSTOM:
        return "it has a custom opcode, so load its extension with --ext"
    return ""
