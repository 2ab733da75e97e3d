"""The one error that users are meant to see."""


class JldError(Exception):
    """Bad input or usage. The message names the file, what was found and what to do."""
