"""Generates the routines that `weighing` calls."""

from rvhd.costs.samples import INDEX_SHIFT
from rvhd.native import HASH_FACTOR, Field, Function, Term
from rvhd.simulator.layout import MAX_INSTRUCTIONS
from rvhd.simulator.meter import meter_layout
from rvhd.simulator.meter import weighing as at

_KEY = Field(0, "i64")
_SAMPLED = Field(8, "i64")
_COUNT = Field(16, "i64")
_UNMET = Field(0, "i64")
_PLAIN = Field(at.UNMET_SIZE, "i64")
_WEIGHTED = Field(at.UNMET_SIZE + 8, "i128")


def weighing_functions() -> str:
    return _collect() + _weigh()


def _collect() -> str:
    """Lists the rows that have a width and an execution, and gives how many there are."""
    f = Function("i64 @collect(ptr %base, ptr %widths, ptr %keys, ptr %starts, ptr %contexts)")
    listed = f.variable("i64", 0)
    with f.loop(0, f.get(meter_layout.ROW_COUNT)) as number:
        key = f.load("i64", f.element(meter_layout.KEYS, number, 8))
        with f.when(f.has_bits("i64", key, meter_layout.SCALAR_KEY), None):
            start = f.load("i64", f.element(meter_layout.STARTS, number, 8))
            executions = f.load("i64", f.element(meter_layout.ROWS, start, 1))
            site = f.let(f"urem i64 {key}, {MAX_INSTRUCTIONS << INDEX_SHIFT}")
            width = f.load("i64", _item(f, "%widths", f.let(f"lshr i64 {site}, {INDEX_SHIFT}")))
            least = f.let(f"call i64 @llvm.umin(i64 {width}, i64 {executions})")
            with f.when(f.let(f"icmp ne i64 {least}, 0"), None):
                index = f.load("i64", listed)
                context = f.let(f"lshr i64 {key}, {meter_layout.CONTEXT_SHIFT}")
                for column, value in (("%keys", site), ("%starts", start), ("%contexts", context)):
                    f.store("i64", value, _item(f, column, index))
                f.store("i64", f.let(f"add i64 {index}, 1"), listed)
    f.end(f"ret i64 {f.load('i64', listed)}")
    return f.text()


def _item(f: Function, column: str, index: Term, type: str = "i64") -> str:
    return f.let(f"getelementptr {type}, ptr {column}, i64 {index}")


def _weigh() -> str:
    types = ("i64" if name.endswith("_count") else "ptr" for name in at.PARAMETERS)
    parameters = ", ".join(f"{t} %{name}" for t, name in zip(types, at.PARAMETERS, strict=True))
    f = Function(f"void @weigh({parameters})")

    def item(column: str, index: Term, type: str = "i64") -> str:
        return f.load(type, _item(f, column, index, type))

    def cell_of(key: str) -> str:
        return f.let(f"call ptr @find_cell(ptr %cells, i64 %cell_count, i64 {key})")

    def totals_of(index: str) -> str:
        return f.at(f.let(f"mul i64 {index}, {at.TOTALS_SIZE}"), "%totals")

    with f.loop(0, "%key_count") as row:
        key = item("%keys", row)
        cell = cell_of(key)
        f.set(_KEY, f.let(f"add i64 {key}, 1"), cell)
        f.add_to(_SAMPLED, f.load("i64", f.at(item("%starts", row), "%sums")), cell)
    with f.loop(0, "%entry_count") as entry:
        number = f.wide(item("%numbers", entry, "i32"))
        index, address = item("%indexes", number), f.wide(item("%addresses", entry, "i32"))
        cell = cell_of(f.let(f"or i64 {f.let(f'shl i64 {index}, {INDEX_SHIFT}')}, {address}"))
        is_unmet = f.let(f"icmp eq i64 {f.get(_KEY, cell)}, 0")
        choices = f"ptr {f.at(_UNMET.offset, totals_of(index))}, ptr {f.at(_COUNT.offset, cell)}"
        f.add_to(
            Field(0, "i64"), item("%counts", number), f.let(f"select i1 {is_unmet}, {choices}")
        )
    with f.loop(0, "%key_count") as row:
        key = item("%keys", row)
        weight = _weight(f, cell_of(key))
        index = f.let(f"lshr i64 {key}, {INDEX_SHIFT}")
        sums = f.at(item("%starts", row), "%sums")
        totals = totals_of(index)
        with f.loop(0, item("%widths", index)) as column:
            value = item(sums, column)
            total = f.at(f.let(f"mul i64 {column}, {at.TOTAL.size}"), totals)
            f.add_to(_PLAIN, value, total)
            wide = f.let(f"sext i64 {value} to i128")
            f.add_to(_WEIGHTED, f.let(f"mul i128 {wide}, {weight}"), total)
    f.end("ret void")
    return _find_cell() + f.text()


def _weight(f: Function, cell: str) -> str:
    """Divides a site's count by its sampled executions. Dividing an i128 would need a library."""
    count, sampled = f.get(_COUNT, cell), f.get(_SAMPLED, cell)
    whole = f.let(f"sext i64 {f.let(f'sdiv i64 {count}, {sampled}')} to i128")
    rest = f.let(f"srem i64 {count}, {sampled}")
    rest, sampled = (f.let(f"sitofp i64 {number} to double") for number in (rest, sampled))
    share = f.let(f"fdiv double {rest}, {sampled}")
    fraction = f.let(f"fmul double {share}, {1 << at.FRACTION_BITS}.0")
    fraction = f.let(f"sext i64 {f.let(f'fptosi double {fraction} to i64')} to i128")
    return f.let(f"add i128 {f.let(f'shl i128 {whole}, {at.FRACTION_BITS}')}, {fraction}")


def _find_cell() -> str:
    """Finds the cell of a key, or else the empty one where it belongs."""
    f = Function("internal ptr @find_cell(ptr %cells, i64 %count, i64 %key) noinline")
    digest = f.let(f"lshr i64 {f.let(f'mul i64 %key, {HASH_FACTOR}')}, 40")
    probe, again = f.variable("i64", digest), f.label()
    f.jump(again)
    f.start(again)
    place = f.let(f"and i64 {f.load('i64', probe)}, {f.let('sub i64 %count, 1')}")
    cell = f.at(f.let(f"mul i64 {place}, {at.CELL_SIZE}"), "%cells")
    for wanted in (0, f.let("add i64 %key, 1")):
        with f.when(f.let(f"icmp eq i64 {f.get(_KEY, cell)}, {wanted}"), None):
            f.end(f"ret ptr {cell}")
    f.store("i64", f.let(f"add i64 {place}, 1"), probe)
    f.jump(again)
    return f.text()
