"""The release, apart from the package's top so that the lowest layers may import it."""

__version__ = "0.3.0"
