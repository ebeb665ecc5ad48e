"""The formats that file names stand for, so that no output is written under another's name."""

from pathlib import Path

from rvhd.errors import RvhdError

#: What rvhd writes: how messages call it, and its suffixes. Plain text may hold any textual format.
_FORMATS = {
    "elf": ("an ELF executable", ".elf .axf"),
    "bin": ("a raw image", ".bin .img"),
    "hex": ("hexadecimal words", ".hex .mem .vmem .txt"),
    "c": ("C source", ".c"),
    "model": ("a model", ".rvhd .npz .bin"),
    "text": ("text", ".txt .log"),
    "json": ("JSON", ".json .txt .log"),
    "jsonl": ("JSON Lines", ".jsonl .ndjson .txt .log"),
    "csv": ("CSV", ".csv .txt"),
    "tsv": ("TSV", ".tsv .tab"),
    "toml": ("TOML", ".toml .txt"),
    "html": ("HTML", ".html .htm"),
    "verilog": ("Verilog", ".v .sv .vh .svh .vg"),
    "vcd": ("VCD waves", ".vcd"),
    "folder": ("a folder", ""),
}
#: What it does not. A suffix that is in neither list, such as `.out`, says nothing.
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
    return next((name for name in formats if suffix in _FORMATS[name][1].split()), None)


def output_format(path: str | Path, *formats: str) -> str:
    """The one of `formats` that the suffix names, or the first if it names no format at all."""
    if named := named_format(path, *formats):
        return named
    suffix = Path(path).suffix
    if named_format(path, *_FORMATS) or suffix.lower() in _OTHERS.split():
        described = (_FORMATS[name] for name in formats)
        choices = (f"{what} ({usual.split()[0]})" if usual else what for what, usual in described)
        raise RvhdError(
            f"{path}: {suffix} names another format; this output is {' or '.join(choices)}"
        )
    return formats[0]
