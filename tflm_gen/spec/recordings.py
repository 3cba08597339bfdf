"""The `recordings` section: what recorded files do not say about themselves."""

from tflm_gen.spec.base import Section


class Recordings(Section):
    columns: tuple[str, ...] = ()
    """What each column holds, for files with no header."""
