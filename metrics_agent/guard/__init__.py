"""The hook that stops a session at its caps.

It runs before every tool call, so the modules that `hook` imports use only the lighter parts of the standard library:
no `pathlib` or `dataclasses`. The rest of the product is imported only when something is not yet cached.
"""
