from tests.inputs.network.conftest import load

__all__ = ["load"]
