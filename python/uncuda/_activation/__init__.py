"""Turning uncuda on and off."""


def __getattr__(name: str) -> object:
    """Pickles from release 0.1.0 name these as members of this module."""
    if name not in (
        "Activation",
        "activate",
        "deactivate",
        "is_activated",
        "translate_device_string",
    ):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from uncuda._backends import session

    from . import switch

    return getattr(session if name == "is_activated" else switch, name)
