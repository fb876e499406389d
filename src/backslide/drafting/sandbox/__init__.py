"""Confines a Python process on Linux, with Landlock and a seccomp filter."""
