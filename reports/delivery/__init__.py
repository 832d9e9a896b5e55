"""Where finished reports go."""


class DeliveryError(Exception):
    """A report did not arrive. The message gives the cause and the fix.

    In an outage, other messages to the same service would fare no better.
    """

    def __init__(self, message: str, retry_after_seconds: float | None = None, *, is_outage: bool = False) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds
        self.is_outage = is_outage
