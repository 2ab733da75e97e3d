"""The errors that users are meant to see."""


class JldError(Exception):
    """Bad input or usage. The message names the file, what was found and what to do."""


class SetupError(JldError):
    """The lens, weights, device or variant is at fault, so no other pair would fare better."""
