"""Builds an exported model with classify.c, and runs it on one of several processors."""

import io
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rvhd.learn.c_export import export_c
from rvhd.simulator import Host, Machine, load_program

HERE = Path(__file__).parent
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
BARE = ["-nostdlib", "-static", "-fuse-ld=lld"]
HEADLESS = ["-display", "none", "-monitor", "none"]


class Bench:
    def __init__(self, tool):
        self.tool = tool

    def check(self, *command):
        words = [self.tool(command[0]), *map(str, command[1:])]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout + done.stderr

    def labels(self, target, model, samples, *flags):
        """Samples are texts, or arrays of the floats or doubles that the model is to be given."""
        function = export_c(model, "model.c").function
        if isinstance(samples, list):
            parts = [text if isinstance(text, bytes) else text.encode() for text in samples]
            call = f"{function}(sample, size)"
        else:
            order = ">" if target == "big_endian" else "<"
            parts = [row.astype(row.dtype.newbyteorder(order)).tobytes() for row in samples]
            call = f"{function}{'_double' if samples.dtype == np.float64 else ''}(sample)"
        Path("samples.h").write_text(
            f"#define CLASSIFY(sample, size) {call}\n"
            f"#define LONGEST {max(map(len, parts))}\n"
            f"static const FLASH size_t sizes[] = {{{','.join(str(len(p)) for p in parts)}}};\n"
            f"static const FLASH uint8_t samples[] = {{{','.join(map(str, b''.join(parts)))}}};\n"
        )
        printed = getattr(self, target)(["-I.", HERE / "classify.c", "model.c"], list(flags))
        return model.classes[[letter - ord("A") for letter in printed.rstrip()]].tolist()

    def host(self, sources, flags):
        self.check("gcc", *STRICT, *SANITIZED, *flags, *sources, "-o", "program")
        return self.check("./program")

    def cortex_m(self, sources, flags):
        """Nothing is linked in, so an undefined symbol is an error."""
        target = ["--target=thumbv7m-none-eabi", "-Os", f"-T{HERE / 'cortex_m.ld'}"]
        self.check("clang-19", *target, *STRICT, *BARE, *flags, *sources, "-o", "program")
        machine = ["-M", "mps2-an385", "-semihosting", *HEADLESS]
        return self.check("qemu-system-arm", *machine, "-kernel", "program")

    def big_endian(self, sources, flags):
        target = ["--target=armebv7a-none-eabi", "-O2"]
        self.check("clang-19", *target, *STRICT, *BARE, *flags, *sources, "-o", "program")
        return self.check("qemu-armeb", "program")

    def avr(self, sources, flags):
        """Its `int` has 16 bits."""
        target = ["-mmcu=atmega2560", "-Os", "-std=gnu99", "-Wall", "-Wextra", "-Werror"]
        self.check("avr-gcc", *target, *flags, *sources, "-o", "program")
        printed = self.check("simavr", "-m", "atmega2560", "-f", "16000000", "program")
        return re.search(rb"\[32m([A-Z]+)", printed)[1]

    def rvhd(self, sources, flags):
        self.tool("riscv64-unknown-elf-gcc")
        cflags = [sources[0], "-Wall", "-Wextra", "-Werror", *flags]
        printed = io.BytesIO()
        machine = Machine(load_program(*sources[1:], cflags=cflags), host=Host(stdout=printed))
        machine.run()
        self.report = machine.report()
        return printed.getvalue()

    def xhd(self, sources, flags):
        return self.rvhd(sources, ["-DRVHD_XHD", *flags])


@pytest.fixture
def bench(tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench(tool)
