"""Compiling a function only as a part of its callers, through Numba's private API.

Numba optimizes each function together with all that it calls, and makes machine code of that. So a
function five calls deep is compiled six times, though only the last result ever runs.
"""

from functools import cached_property
from typing import Any

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _Part(JITCodeLibrary):
    """Code that waits for its caller to be optimized, and never becomes machine code itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Numba stores the address of each function's environment, so those alone get a place."""
        self._finalize_dynamic_globals()
        places = self._codegen._create_empty_module(self.name)
        for variable in self._final_module.global_variables:
            if variable.name.startswith("_ZN08NumbaEnv"):
                place = ir.GlobalVariable(places, ir.IntType(8).as_pointer(), variable.name)
                place.linkage, place.initializer = "common", place.value_type(None)
        self._codegen._add_module(binding.parse_assembly(str(places)))
        self._finalized = True


class _Whole(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """A private callee sheds its unused arguments, and is inlined if it has one caller."""
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = binding.Linkage.internal
        super()._optimize_final_module()


class PartCompiler(Compiler):
    library_class: type[JITCodeLibrary] = _Part

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


class WholeCompiler(PartCompiler):
    library_class = _Whole


class Kernel(CPUDispatcher):
    """Other kernels call its twin, so it is compiled in full only if Python calls it."""

    @cached_property
    def _twin(self) -> Any:
        # Or else it would inherit `forceinline` from whichever caller came first.
        options = self.targetoptions | {"no_cpython_wrapper": True, "forceinline": False}
        return CPUDispatcher(self.py_func, targetoptions=options, pipeline_class=PartCompiler)

    @property
    def _numba_type_(self) -> Any:
        return self._twin._numba_type_
