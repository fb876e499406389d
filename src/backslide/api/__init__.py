"""The Python API. Users import its names from `backslide` itself."""
