"""The page at `/`, and what it asks of the service. These routes are the page's own, and may change with it."""

import fastapi
from fastapi import FastAPI, Response
from fastapi.responses import FileResponse, HTMLResponse

from placement.api.gate import PLOTTING_LIBRARY, respond
from placement.api.service import Service
from placement.viewing.page import plotting_library, service_page

PAGE_ROUTES = "/page/answer", "/page/view"
# The page states the rest of its policy itself. This part counts only as a header.
_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Referrer-Policy": "no-referrer"}


def add_page(app: FastAPI, service: Service, *, needs_token: bool) -> None:
    """Answering and drawing are two requests, so that the first is queued, hurried and rescued as any solve is."""
    page = service_page(needs_token=needs_token)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return HTMLResponse(page, headers=_HEADERS)

    @app.get(PLOTTING_LIBRARY, include_in_schema=False)
    async def library() -> Response:
        return FileResponse(plotting_library(), media_type="text/javascript")

    @app.post(PAGE_ROUTES[0], include_in_schema=False)
    async def answer(http: fastapi.Request) -> Response:
        return respond(await service.answer("answer_file", http))

    @app.post(PAGE_ROUTES[1], include_in_schema=False)
    async def view(http: fastapi.Request) -> Response:
        return respond(await service.answer("view", http))
