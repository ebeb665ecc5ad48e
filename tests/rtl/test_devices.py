import pytest
from amaranth.sim import Simulator
from device_programs import SHOUT, interrupted_program, on_virt
from rtl.helpers import CORES, agree_in_steps, agree_with_all_parts, run_written_bench

from rvhd.rtl_model import Cosimulation
from rvhd.rtl_model.modules.uart import Uart


@pytest.mark.parametrize("core", CORES)
def test_interrupts_under_amaranth(core):
    source = interrupted_program(3, rounds=1, compressed=True, atomics=True)
    assert agree_with_all_parts(on_virt(source, core=core), "amaranth").traps > 3


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_interrupts_at_random_cycles(verilator, core):
    for seed in range(8):
        source = interrupted_program(seed, rounds=20, period=60 + 40 * seed)
        assert agree_with_all_parts(on_virt(source, core=core), "verilator").traps > 20
    machine = on_virt(SHOUT, b"quiet.", core=core)
    agree_with_all_parts(machine, "verilator")
    assert machine.output.getvalue() == b"QUIET!!"
    agree_in_steps(on_virt(interrupted_program(1, rounds=2), core=core), 13)


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("source", [SHOUT, interrupted_program(5, rounds=2)], ids=["uart", "timer"])
def test_the_written_bench(core, source, tool, tmp_path):
    machine = on_virt(source, b"ab.", core=core)
    done = run_written_bench(machine, tool, tmp_path)
    assert done.stderr.startswith(b"PASS"), done.stderr
    assert done.stdout == machine.output.getvalue()


@pytest.mark.slow
def test_interrupts_wait_for_streams():
    agree_with_all_parts(
        on_virt(interrupted_program(3, rounds=1, streams=True), lanes=32), "amaranth"
    )


def test_the_clock_is_off_for_all_but_the_first_cycles_of_a_sleep():
    machine = on_virt(
        "li t0, MTIMECMP; li t1, 50; sw t1, 0(t0); li t0, 0x80; csrs mie, t0; wfi; nop"
    )
    with Cosimulation(machine, backend="amaranth", record_ports=True) as cosimulation:
        machine.run()
        ports = cosimulation.stimulus().ports
    assert ports["sleeping"].sum() == machine.report().device_cycles["sleep"] - 2 > 0


def test_the_uart_sends_and_receives_serial_frames():
    uart, bit_cycles = Uart(), 16

    def frame(byte):
        return [0, *(byte >> bit & 1 for bit in range(8)), 1]

    async def bench(context):
        for signal, value in (
            (uart.rx, 1),
            (uart.tick, 1),
            (uart.write, 1),
            (uart.write_data, 0x4B),
        ):
            context.set(signal, value)
        await context.tick()
        context.set(uart.write, 0)
        levels = []
        for _ in range(11 * bit_cycles):
            levels.append(context.get(uart.tx))
            await context.tick()
        assert levels == [bit for bit in [*frame(0x4B), 1] for _ in range(bit_cycles)]

        context.set(uart.address, 5)
        for level, cycles in [(0, 3), (1, 200), *((bit, bit_cycles) for bit in frame(0xC6))]:
            assert context.get(uart.read_data) == 0x60
            context.set(uart.rx, level)
            await context.tick().repeat(cycles)
        assert context.get(uart.read_data) == 0x61
        context.set(uart.address, 0)
        assert context.get(uart.read_data) == 0xC6

    simulator = Simulator(uart)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
