"""The page's routes, behind one guard. The server keeps no text: each request brings its own."""

import asyncio
import contextlib
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Callable
from importlib import resources
from pathlib import PurePath

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from symident.document import pages
from symident.edit import jobs
from symident.edit.files import MAX_BYTES, ChangedElsewhereError, Session
from symident.edit.pool import Pool
from symident.errors import InputError

MAX_REQUEST_BYTES = 2 * MAX_BYTES

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "style-src-attr 'unsafe-inline'; img-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_MEDIA = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def run(session: Session, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted, and end the workers before returning."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is not free. Choose another, or give none.") from None
    # asyncio sets this only on sockets of its own making. Without it, an answer may wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    closing, closed = threading.Event(), threading.Event()
    app = _Guard(_application(session, token, closing), token, port)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", proxy_headers=False))

    def serve() -> None:
        try:
            asyncio.run(server.serve([listener]))
        finally:
            closed.set()

    # In a thread, since a notebook's own has an event loop already.
    threading.Thread(target=serve, daemon=True).start()
    try:
        with contextlib.suppress(KeyboardInterrupt):
            on_ready(f"http://127.0.0.1:{port}/{token}/")
            while not closed.wait(0.2):
                pass
    finally:
        closing.set()
        server.should_exit = True
        closed.wait(5)
        listener.close()


class _Guard:
    """Passes only a request that has the token, comes from the page itself, and is small."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app, self.token = app, token.encode()
        ending = "" if port == 80 else f":{port}"
        self.hosts = {f"127.0.0.1{ending}", f"localhost{ending}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host"), headers.get("origin")
        is_from_page = origin == f"http://{host}" or (origin is None and scope["method"] == "GET")
        token = scope["path"].removeprefix("/").partition("/")[0].encode()
        if not (host in self.hosts and is_from_page and secrets.compare_digest(token, self.token)):
            return PlainTextResponse("Open the whole address that `symident edit` printed.", 403)
        size = int(headers.get("content-length", 0))
        if size > MAX_REQUEST_BYTES or "transfer-encoding" in headers:
            return PlainTextResponse(f"The page takes texts of up to {MAX_BYTES:,} bytes.", 413)
        return None


class _Answer(Response):
    """A job's answer, a line at a time. The page drops the job by closing the connection."""

    def __init__(self, pool: Pool, job: jobs.Job, closing: threading.Event) -> None:
        self.pool, self.job, self.closing = pool, job, closing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def deliver(line: bytes) -> None:
            await send({"type": "http.response.body", "body": line, "more_body": True})

        async def until_closed() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        headers = [(b"content-type", b"application/x-ndjson")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        work = asyncio.create_task(self.pool.run(msgspec.json.encode(self.job), deliver))
        watch = asyncio.create_task(until_closed())
        while not (work.done() or watch.done() or self.closing.is_set()):
            await asyncio.wait([work, watch], timeout=0.1, return_when=asyncio.FIRST_COMPLETED)
        if work.done():
            work.result()
            await deliver(b"\n")  # An answer without it was cut short.
        work.cancel()
        watch.cancel()
        await send({"type": "http.response.body", "body": b""})


class _Save(msgspec.Struct):
    text: str
    version: str


def _application(session: Session, token: str, closing: threading.Event) -> Starlette:
    folder = resources.files("symident.edit") / "static"
    names = (file.name for file in folder.iterdir() if PurePath(file.name).suffix in _MEDIA)
    static = {name: (folder / name).read_text(encoding="utf-8") for name in names}
    static["document.css"] = pages.render("style.css")
    # Edits and checks each wait only for their own kind, and the system runs them first.
    edits, checks, rest = Pool(2, niceness=0), Pool(2, niceness=0), Pool(3, niceness=4)

    @contextlib.asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        for pool in (checks, checks, edits):
            pool.grow()
        yield
        await asyncio.gather(edits.close(), checks.close(), rest.close())

    async def page(request: Request) -> Response:
        name = request.path_params["name"] or "index.html"
        if name not in static:
            return PlainTextResponse("There is no such page.", 404)
        return Response(static[name], media_type=_MEDIA[PurePath(name).suffix])

    async def read(request: Request) -> Response:
        about = {"name": session.name, "has_file": session.path is not None}
        return JSONResponse(about | session.read()._asdict())

    async def save(request: Request) -> Response:
        asked = msgspec.json.decode(await request.body(), type=_Save)
        return JSONResponse({"version": session.save(asked.text, asked.version)})

    async def work(request: Request) -> Response:
        job = msgspec.json.decode(await request.body(), type=jobs.AnyJob)
        job.is_toml = session.is_toml
        if isinstance(job, jobs.Check):
            return _Answer(checks, job, closing)
        can_wait = isinstance(job, jobs.Glance | jobs.Previews | jobs.Suggest | jobs.Export)
        return _Answer(rest if can_wait else edits, job, closing)

    async def refuse(request: Request, error: Exception) -> Response:
        status = 409 if isinstance(error, ChangedElsewhereError) else 400
        return PlainTextResponse(str(error), status)

    routes = [
        Route("/file", read),
        Route("/save", save, methods=["POST"]),
        Route("/job", work, methods=["POST"]),
        Route("/{name:path}", page),
    ]
    refused = (InputError, ChangedElsewhereError, msgspec.DecodeError, UnicodeError)
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        exception_handlers=dict.fromkeys(refused, refuse),
        lifespan=lifespan,
    )
