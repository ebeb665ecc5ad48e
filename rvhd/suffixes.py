"""The formats that file names stand for, so that no output is written under another's name."""

from pathlib import Path
from typing import NamedTuple

from rvhd.errors import RvhdError


class _Format(NamedTuple):
    #: What messages call it.
    title: str
    #: They are separated by spaces, and the usual one comes first.
    suffixes: str

    def describe(self) -> str:
        return f"{self.title} ({self.suffixes.split()[0]})" if self.suffixes else self.title


#: The formats that rvhd writes. A `.txt` file may hold most textual ones.
_FORMATS = {
    "elf": _Format("an ELF executable", ".elf .axf"),
    "bin": _Format("a raw image", ".bin .img"),
    "hex": _Format("hexadecimal words", ".hex .mem .vmem .txt"),
    "c": _Format("C source", ".c"),
    "model": _Format("a model", ".rvhd .npz .bin"),
    "text": _Format("text", ".txt .log"),
    "json": _Format("JSON", ".json .txt .log"),
    "jsonl": _Format("JSON Lines", ".jsonl .ndjson .txt .log"),
    "csv": _Format("CSV", ".csv .txt"),
    "tsv": _Format("TSV", ".tsv .tab"),
    "toml": _Format("TOML", ".toml .txt"),
    "html": _Format("HTML", ".html .htm"),
    "verilog": _Format("Verilog", ".v .sv .vh .svh .vg"),
    "vcd": _Format("VCD waves", ".vcd"),
    "folder": _Format("a folder", ""),
}
#: The suffixes of other formats. One that is in neither list, such as `.out`, says nothing.
_OTHERS = """
    .h .cc .cpp .cxx .hpp .s .asm .inc .py .ipynb .rs .go .java .js .ts .m .sh .ll .wasm
    .o .obj .a .so .dll .exe .ihex .ihx .srec .s19 .mot .uf2 .coe .mif .lst .map
    .vhd .vhdl .il .rtlil .blif .edif .edf .fir .lib .fst .ghw .fsdb .saif
    .onnx .tflite .pt .pth .pb .h5 .hdf5 .keras .safetensors .gguf .pkl .pickle .joblib .npy .mat
    .xls .xlsx .ods .arff .parquet .feather .arrow .db .sqlite .xml .yaml .yml .ini
    .md .rst .tex .pdf .doc .docx .pptx .rtf .png .jpg .jpeg .gif .svg .eps .dot
    .gz .tgz .bz2 .xz .zst .lz4 .zip .tar .7z
"""


def named_format(path: str | Path, *formats: str) -> str | None:
    """The first of `formats` that has the suffix of `path`."""
    suffix = Path(path).suffix.lower()
    return next((name for name in formats if suffix in _FORMATS[name].suffixes.split()), None)


def output_format(path: str | Path, *formats: str) -> str:
    """The one of `formats` that the suffix names, or the first if it names no format at all."""
    if named := named_format(path, *formats):
        return named
    suffix = Path(path).suffix
    if named_format(path, *_FORMATS) or suffix.lower() in _OTHERS.split():
        choices = " or ".join(_FORMATS[name].describe() for name in formats)
        raise RvhdError(f"{path}: {suffix} names another format; this output is {choices}")
    return formats[0]
