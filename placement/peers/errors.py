"""Why a peer gives no answer."""


class CannotExpressError(Exception):
    """The instance lies outside what a peer can be asked."""
