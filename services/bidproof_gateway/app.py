"""Joins the API and the console into one application."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from bidproof.client.client import Client
from bidproof.protocol.replies import Refusal
from bidproof_gateway import api, console, errors
from bidproof_gateway.certifying.desks import Desks
from bidproof_gateway.console.uploads import Uploads
from bidproof_gateway.guard import Guard


class _Gateway(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI's document, with the errors that are really sent in place of its 422."""
        document = super().openapi()
        for operations in document["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
        schemas = document["components"]["schemas"]
        for unused in ("HTTPValidationError", "ValidationError"):
            schemas.pop(unused, None)
        refusal = Refusal.model_json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(refusal.pop("$defs"), Refusal=refusal)
        return document


def create_app(gateway: Client) -> FastAPI:
    app = _Gateway(
        title="bidproof",
        version=version("bidproof"),
        # Swagger UI and ReDoc would load their scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.gateway = gateway
    app.state.desks = Desks()
    app.state.uploads = Uploads()
    errors.install(app)
    for router in api.ROUTERS:
        app.routes.extend(router.routes)  # as they are: `include_router` would build them anew
    console.install(app)
    app.add_middleware(Guard)
    return app
