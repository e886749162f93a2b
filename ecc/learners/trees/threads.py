"""Keeping LightGBM's threads away from torch's."""

import sys


def limit_lightgbm_threads() -> None:
    """On macOS, holds LightGBM to one thread in this process, whatever a model's own settings ask for.

    Its wheel and torch's load two OpenMP runtimes there, which crash once LightGBM starts threads:
    https://github.com/microsoft/LightGBM/issues/6595. The limit is in LightGBM's C API, but not in its Python one.
    """
    if sys.platform == "darwin":
        from lightgbm.basic import _LIB

        _LIB.LGBM_SetMaxThreads(1)
