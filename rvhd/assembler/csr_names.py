"""Every CSR name that source may use. Those that the core lacks assemble, and trap when run."""

from rvhd.isa.csrs import CSRS

# Each run of names counts up from its first number.
_ABSENT = {
    0x000: "ustatus fflags frm fcsr uie utvec",
    0x008: "vstart vxsat vxrm",
    0x00F: "vcsr",
    0x015: "seed",
    0x040: "uscratch uepc ucause utval uip",
    0x100: "sstatus",
    0x102: "sedeleg sideleg sie stvec scounteren",
    0x10A: "senvcfg",
    0x140: "sscratch sepc scause stval sip",
    0x14D: "stimecmp",
    0x15D: "stimecmph",
    0x180: "satp",
    0x302: "medeleg mideleg",
    0x306: "mcounteren",
    0x30A: "menvcfg",
    0x31A: "menvcfgh",
    0x34A: "mtinst mtval2",
    0x5A8: "scontext",
    0x747: "mseccfg",
    0x757: "mseccfgh",
    0x7A4: "tinfo tcontrol",
    0x7A8: "mcontext",
    0x7B0: "dcsr dpc dscratch0 dscratch1",
    0xC03: " ".join(f"hpmcounter{n}" for n in range(3, 32)),
    0xC20: "vl vtype vlenb",
    0xC83: " ".join(f"hpmcounter{n}h" for n in range(3, 32)),
}

CSR_NAMES = {
    **{n: name for first, run in _ABSENT.items() for n, name in enumerate(run.split(), first)},
    **{csr.number: csr.name for csr in CSRS.values()},
}
CSR_NUMBERS = {
    **{name: number for number, name in CSR_NAMES.items()},
    "mbadaddr": 0x343,
    "sbadaddr": 0x143,
    "sptbr": 0x180,
    "mucounteren": 0x320,  # older names
}
