"""Stamps in an ELF file: which encoding each user's instruction had when the file was built.

They keep a program from running as something else after its extension has changed. A stamp is the
text `version mnemonic match mask`, ended by a zero byte, in a section that is not loaded.
"""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache

from rvhd.errors import RvhdError
from rvhd.isa.declaration import Instruction, InstructionSet

STAMP_SECTION = ".rvhd.encodings"
_VERSION = 1
_STAMP = re.compile(rb"%d ([\w.]{1,64}) ([0-9a-f]{8}) ([0-9a-f]{8})" % _VERSION)


def stamp(instruction: Instruction) -> str:
    return f"{_VERSION} {instruction.mnemonic} {instruction.match:08x} {instruction.mask:08x}"


def stamps_for(code: Iterable[bytes], isa: InstructionSet) -> bytes:
    """The section for the users' instructions in some machine code."""
    if not any(extension.is_user_defined for extension in isa.extensions):
        return b""
    used = {instruction for data in code for instruction in isa.find_all(data)}
    return b"".join(stamp(i).encode() + b"\0" for i in isa if i.is_user_defined and i in used)


def stamped_mnemonics(section: bytes) -> set[str]:
    return {found[1].decode() for found in _STAMP.finditer(section)}


def stamped_mnemonic(section: bytes, word: int) -> str | None:
    for found in _STAMP.finditer(section):
        if word & int(found[3], 16) == int(found[2], 16):
            return found[1].decode()
    return None


def check_stamps(name: str, section: bytes, isa: InstructionSet) -> None:
    """Refuse a file that was built with other encodings than `isa` has.

    An instruction that `isa` simply lacks is no reason to refuse, since it traps if it is reached.
    """
    for text in sorted(set(section.split(b"\0")) - {b""}):
        if not (found := _STAMP.fullmatch(text)):
            raise RvhdError(
                f"{name}: its {STAMP_SECTION} section is damaged or from a later rvhd; "
                "build it again"
            )
        mnemonic, match, mask = found[1].decode(), int(found[2], 16), int(found[3], 16)
        now = isa.by_mnemonic.get(mnemonic)
        if now and (now.match, now.mask) != (match, mask):
            raise RvhdError(
                f"{name}: was built when {mnemonic} had another encoding; "
                "build it again, with a fresh header if it uses one"
            )
        if not now and (other := isa.find(match)) and other.is_user_defined:
            raise RvhdError(
                f"{name}: was built with {mnemonic}, whose encoding now belongs to "
                f"{other.mnemonic}; load the extension that it was built with"
            )


def describe_declaration(instruction: Instruction) -> str:
    """All that a user's declaration says, whatever files it came from."""
    numbers: dict[int, int] = {}
    nodes: list[object] = []
    for node in instruction.effects.nodes():
        numbers[id(node)] = len(nodes)
        operands = [numbers[id(arg)] for arg in node.args]
        nodes.append((node.op, node.width, node.is_signed, node.detail, operands))
    head = (instruction.mnemonic, instruction.operands, instruction.match, instruction.mask)
    return repr((head, instruction.cost, instruction.latency, instruction.effects, nodes))


@lru_cache(maxsize=16)
def describe_isa(isa: InstructionSet) -> str:
    """A digest of all that tells this set from another, given the same rvhd."""
    parts = [describe_declaration(i) if i.is_user_defined else i.mnemonic for i in isa]
    return hashlib.sha256(repr((parts, isa.states, isa.alignment)).encode()).hexdigest()
