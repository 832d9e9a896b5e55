"""Finds whatever has a page, by its id or by words of its title."""
