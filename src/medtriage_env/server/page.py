"""Serving the web page's files. Its addresses are relative, so it works under any path prefix."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_FILES = {
    path.name: path for path in Path(__file__).with_name("web").iterdir() if path.suffix in _TYPES
}
_HEADERS = {
    # There is no frame-ancestors, because a Space shows the page in a frame.
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
        " connect-src 'self'; base-uri 'none'; form-action 'none';"
        " require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}

router = APIRouter(include_in_schema=False)


def to_the_page(request: Request, path: str, headers: dict[str, str] | None = None) -> Response:
    query = request.url.query
    return RedirectResponse(f"{path}?{query}" if query else path, headers=headers)


@router.api_route("/web", methods=["GET", "HEAD"])
async def page() -> Response:
    return await file("index.html")


@router.get("/web/")
@router.get("/web/index.html")
async def folder(request: Request) -> Response:
    return to_the_page(request, "../web")


@router.get("/web/{name}")
async def file(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    return FileResponse(_FILES[name], headers=_HEADERS, media_type=_TYPES[_FILES[name].suffix])
