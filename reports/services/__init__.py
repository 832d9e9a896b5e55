"""The parts of the report that come from web services."""
