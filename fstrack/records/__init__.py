"""The frozen dataclasses that cross packages."""
