"""Plait's own exceptions. The vendor's interfaces raise what their documents promise."""


class Error(Exception):
    """The base of them all."""


class InputError(Error, ValueError):
    """A file or an argument is wrong. Nothing has run."""


class Unsupported(InputError):
    """The request is well formed, but this algorithm or product cannot serve it."""


class JobFailure(Error, RuntimeError):
    """A simulated job could not finish, because of a deadlock, a fault or a rank's exception."""


class CannError(Error, RuntimeError):
    """CANN, real or virtual, could not be loaded, or refused a call."""
