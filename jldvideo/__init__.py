"""How different an encode looks from its source."""

__version__ = "0.1.0"
