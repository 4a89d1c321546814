"""Compiling a kernel's callees only as far as its own compilation needs them.

Numba gives every function a wrapper for Python, optimises it and makes its machine code. It then
does the last two again inside each caller. Here a callee stops at LLVM's code, so each kernel that
Python calls is optimised once, as a whole.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.targetconfig import ConfigStack

_Library: Any = JITCodeLibrary
_Compiler: Any = Compiler
_WRAPPER = "_ZN7cpython"
_ENVIRONMENT = "_ZN08NumbaEnv"


class Library(_Library):  # type: ignore[misc]
    """A function's code. Without a wrapper it can only be linked into callers, and never run."""

    _final_module: Any

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not (function.is_declaration or function.name.startswith(_WRAPPER)):
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        if self._wrappers():
            super()._optimize_final_module()
            return
        module = self._final_module
        self._finalize_dynamic_globals()
        for function in module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        # Numba stores each function's environment in a variable, so those alone are made.
        names = [each.name for each in module.global_variables if _ENVIRONMENT in each.name]
        self._shared_module = module
        self._final_module = self._stub([f'@"{name}" = common global ptr null' for name in names])

    def serialize_using_object_code(self) -> Any:
        """With a wrapper it is never linked again, so LLVM's code need not be stored and loaded."""
        if not (names := self._wrappers()):
            return super().serialize_using_object_code()
        stub = self._stub([f'define void @"{name}"() {{ ret void }}' for name in names])
        return self.name, "object", (self._get_compiled_object(), stub.as_bitcode())

    def _wrappers(self) -> list[str]:
        functions = self._final_module.functions
        return [each.name for each in functions if each.name.startswith(_WRAPPER)]

    def _stub(self, lines: list[str]) -> Any:
        empty = self._codegen._create_empty_module(self.name)
        return binding.parse_assembly("\n".join([str(empty), *lines]))


class Pipeline(_Compiler):  # type: ignore[misc]
    """Numba's passes, with `Library` for the kernel and for Numba's own functions that it uses."""

    def compile_extra(self, function: Any) -> Any:
        self.state.targetctx.refresh()
        codegen = self.state.targetctx.codegen()
        usual, codegen._library_class = codegen._library_class, Library
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = usual

    def define_pipelines(self) -> Any:
        # Numba compiles `min`, `np.empty` and the like again for each set of their caller's flags.
        inherited: Any = ConfigStack().top()
        inherited.forceinline = inherited.no_cpython_wrapper = False
        return super().define_pipelines()
