import linecache

import pytest

from kettlecorn import cpu


def fault_of(call, kind, source):
    """The fault that `call` raises, which must name a line of the caller's file that holds `source`."""
    with pytest.raises(cpu.KernelFault) as caught:
        call()
    fault = caught.value
    assert (fault.kind, fault.file) == (kind, call.__code__.co_filename), fault
    assert source in linecache.getline(fault.file, fault.line), fault
    assert f"kernel `{fault.kernel}`, line {fault.line}, program {fault.program}" in str(fault)
    return fault
