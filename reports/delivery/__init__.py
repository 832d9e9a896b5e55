"""Where finished reports go."""


class DeliveryError(Exception):
    """A report did not arrive. The message gives the cause and the fix."""
