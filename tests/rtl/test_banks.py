import random

import pytest
from amaranth.hdl import Cat, Module
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.rtl_model.modules.banks import Banks
from rvhd.system import load_system
from rvhd.system.sram import Footprint


@pytest.mark.parametrize(("width", "size", "latency"), [(32, 64, 1), (128, 320, 1), (64, 192, 0)])
def test_banks_act_as_one_memory_and_only_one_is_enabled(width, size, latency):
    m, line = Module(), width // 8
    m.submodules.banks = banks = Banks(width, size, 64, latency)
    for bank in banks.banks:
        macro = Memory(shape=width, depth=64 // line, init=[])
        m.submodules += macro
        write, read = (
            macro.write_port(granularity=8),
            macro.read_port(domain=("comb", "sync")[latency]),
        )
        m.d.comb += [write.addr.eq(banks.row), write.en.eq(bank.write_mask), write.data.eq(-1)]
        m.d.comb += [read.addr.eq(banks.row), bank.read_data.eq(read.data)]
        if latency:
            m.d.comb += read.en.eq(bank.read.any())
    enabled = Cat(bank.read.any() | bank.write_mask.any() for bank in banks.banks)

    async def bench(context):
        choose, contents, latest = random.Random(0), bytearray(size), bytes(line)
        for _ in range(size):
            address, byte = choose.randrange(0, size, line), choose.randrange(line)
            is_write = choose.random() < 0.5
            context.set(banks.address, address)
            context.set(banks.port.read, 0 if is_write else -1)
            context.set(banks.port.write_mask, is_write << byte)
            assert context.get(enabled) == 1 << address // 64
            await context.tick()
            if is_write:
                contents[address + byte] = 0xFF
            else:
                latest = contents[address : address + line]
            if latency or not is_write:  # a synchronous output holds while another bank is written
                assert context.get(banks.port.read_data).to_bytes(line, "little") == latest

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def test_the_command_writes_them(tmp_path):
    def rtl(*options):
        files = ["-o", str(tmp_path / "core.v"), "--banks", str(tmp_path / "banks.v")]
        return CliRunner().invoke(main, ["rtl", "--lanes", "none", *files, *options])

    assert "give --memory" in rtl().output
    assert "must be a power of two" in rtl("--memory", "32K", "--bank-size", "3K").output
    assert rtl("--memory", "32K", "--bank-size", "8K").exit_code == 0
    text = (tmp_path / "banks.v").read_text()
    assert "input [31:0] bank3_read_data" in text and "bank4" not in text
    assert rtl("--memory", "32K", "--tech", "ihp130").exit_code == 0
    priced = load_system(lanes="none", technology="ihp130", memory_bytes=32 << 10)
    count, text = priced.memories(Footprint()).data.banks, (tmp_path / "banks.v").read_text()
    assert f"bank{count - 1}_read_data" in text and f"bank{count}_" not in text
