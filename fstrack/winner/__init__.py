"""The package that format-1 `MLmodel` files name in `loader_module`."""
