"""The web console: pages rendered here, with the rights of whoever is signed in."""

from bidproof_gateway.console.assets import frontend_entrypoint
from bidproof_gateway.console.site import install

__all__ = ["frontend_entrypoint", "install"]
