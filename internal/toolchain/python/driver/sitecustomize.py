"""Brings assay's rules for imports to every Python that a command starts, which may be Python 2."""

import os
import sys

if sys.hexversion >= 0x03070000:
    import assay_imports  # noqa: F401

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [path for path in sys.path if path != _here]

# This file has hidden the installation's own.
_self = sys.modules.pop(__name__)
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _self
