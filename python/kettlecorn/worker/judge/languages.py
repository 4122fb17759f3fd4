"""Readies the languages that are packages of their own, so that the rules see what their kernels do."""

import importlib.util
import pkgutil
import sys
from collections.abc import Iterable
from types import ModuleType

from kettlecorn.private_torch import legacy
from kettlecorn.worker.judge.monitor import Monitor

# The methods in which a language launches kernels through the driver. Helion launches Triton's.
_LAUNCHERS = {
    "tilelang": ["tilelang.jit.kernel:JITKernel.__call__"],
    "cutlass": ["cutlass.base_dsl.jit_executor:JitExecutor.run_compiled_program"],
}
# The CuTe DSL has these only beside TVM-FFI.
_FFI_LAUNCHERS = [
    "cutlass.cutlass_dsl.tvm_ffi_provider:TVMFFIJitCompiledFunction.__call__",
    "cutlass.cutlass_dsl.tvm_ffi_provider:TVMFFIJitCompiledFunctionWithKwargs.__call__",
]


def prepare(modules: Iterable[str], monitor: Monitor) -> dict[str, str]:
    """Returns why each module that cannot be used cannot."""
    errors = {}
    legacy.allow_inductor()
    sys.modules.setdefault("candidate", ModuleType("candidate"))  # Packages are told of a GPU only once there is one.
    for module in modules:
        try:
            if module in _LAUNCHERS and not monitor.on_gpu:  # Importing it would take long, and be of no use.
                if importlib.util.find_spec(module) is None:
                    errors[module] = f"No module named {module!r}"
                continue
            importlib.import_module(module)
            if module == "helion":
                from kettlecorn import private_helion

                private_helion.prepare("cuda" if monitor.on_gpu else "cpu")
            has_ffi = module == "cutlass" and importlib.util.find_spec("tvm_ffi")
            for launcher in _LAUNCHERS.get(module, []) + (_FFI_LAUNCHERS if has_ffi else []):
                owner, _, method = launcher.rpartition(".")
                monitor.credit_launches_in(pkgutil.resolve_name(owner), method)
        except Exception as error:
            errors[module] = str(error)
    return errors
