"""Our top-level packages have everyday names, which a folder of the user's may share."""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

from metrics_agent.errors import MetricsError

_NAMES = ("collectors", "templates", "reports")


def import_own_packages() -> None:
    """Import them from beside this package, whatever comes first on `sys.path`."""
    home = Path(__file__).parent.parent
    for name in _NAMES:
        if (module := sys.modules.get(name)) is not None:
            if Path(getattr(module, "__file__", None) or "/").resolve().parent != (home / name).resolve():
                raise MetricsError(
                    f"Another module named `{name}` is already imported, and metrics-agent needs that name. "
                    "Rename that module, or use the metrics-agent command with --json."
                )
        elif (spec := PathFinder.find_spec(name, [str(home)])) and spec.loader:
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
