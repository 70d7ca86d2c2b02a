"""Serves the pages. They need no key, since they hold no data."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.staticfiles import StaticFiles

from crossrec.errors import NotFoundError
from crossrec_app.web.backend import backend

router = APIRouter(include_in_schema=False)

_OURS = StaticFiles(directory=Path(__file__).with_name("static"))
_SWAGGER_UI = StaticFiles(packages=[("fastapi_offline", "static")])
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# With Trusted Types and no policy, the browser refuses to turn any string into markup.
_CONSOLE_POLICY = f"{_POLICY}; require-trusted-types-for 'script'; trusted-types 'none'"
_DOCS_POLICY = f"{_POLICY}; img-src 'self' data:"


@router.get("/")
@router.get("/console/")
async def to_console(request: Request) -> Response:
    # Relative, so that it holds behind a proxy that adds a prefix.
    return RedirectResponse("../console" if request.scope["path"].endswith("/console/") else "console")


@router.get("/console")
async def console(request: Request) -> Response:
    images = " ".join(["'self'", *backend(request).service.settings.image_hosts])
    return await _file(_OURS, "console.html", request, f"{_CONSOLE_POLICY}; img-src {images}")


@router.get("/console/settings")
async def console_settings(request: Request) -> dict[str, list[str]]:
    return {"image_hosts": backend(request).service.settings.image_hosts}


@router.post("/console/ticket")
async def redeem_ticket(request: Request) -> dict[str, str]:
    """The demo's link signs in with a ticket that works once, so that no browser's history holds a key."""
    tickets: dict[str, str] = request.state.tickets
    if (key := tickets.pop(request.headers.get("x-ticket", ""), None)) is None:
        raise NotFoundError("This link has been used. Sign in with the admin key that was printed beside it.")
    return {"key": key}


@router.get("/console/{name}")
async def console_file(request: Request, name: str) -> Response:
    return await _file(_OURS, name, request, _CONSOLE_POLICY)


@router.get("/docs")
async def docs(request: Request) -> Response:
    return await _file(_OURS, "docs.html", request, _DOCS_POLICY)


@router.get("/docs/{name}")
async def docs_file(request: Request, name: str) -> Response:
    return await _file(_SWAGGER_UI, name, request, _DOCS_POLICY)


async def _file(files: StaticFiles, name: str, request: Request, policy: str) -> Response:
    response = await files.get_response(name, request.scope)
    response.headers.update(
        {
            "Content-Security-Policy": policy,
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-cache",  # so that an upgrade never mixes old scripts with new
        }
    )
    return response
