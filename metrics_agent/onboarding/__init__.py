"""Getting started: writing a first configuration, and checking that everything works."""
