"""ArviZ and nutpie, imported quietly and without needing a home folder."""

import os
import tempfile
import warnings
from unittest.mock import patch

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    try:
        import arviz
    except OSError:  # it writes the date of that warning to the user's cache
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, XDG_CACHE_HOME=folder):
            import arviz
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

__all__ = ["arviz", "from_pyfunc", "nutpie"]
