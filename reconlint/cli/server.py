"""`reconlint server`: the language server protocol, on pygls."""

from __future__ import annotations

import asyncio
import os
import pickle
import re
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Final

from lsprotocol import types as lsp
from pygls import uris
from pygls.lsp.server import LanguageServer

from reconlint import __version__
from reconlint.cli.buffers import Reply, Request
from reconlint.findings.model import Fix, Step
from reconlint.findings.result import Entry
from reconlint.fixes import FIXABLE
from reconlint.ir.source import Region
from reconlint.output.excerpt import first_line

TYPING_SECONDS: Final = 0.03  # keys that come faster than this share one analysis
PAUSE_SECONDS: Final = 0.25  # the other open files wait for a pause, so that they do not hold up the edited one
WATCHED: Final = "**/{*.go,*.py,go.mod,*.toml,*baseline*.json}"


class Worker:
    """The process of `buffers`. It ends with its input, however the server does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start()

    def _start(self) -> None:
        # -P keeps the working directory, which holds the code under analysis, off the import path.
        command = [sys.executable, "-P", "-c", "from reconlint.cli.buffers import main; main()"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, request: Request) -> Reply:
        with self._lock:
            if self.process.poll() is not None:
                self._start()
            assert self.process.stdin and self.process.stdout
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                self.process.stdin.write(pickle.dumps(request))
                self.process.stdin.flush()
                reply: Reply = pickle.load(self.process.stdout)
                return reply
            self.process.kill()
            self.process.wait()
            return Reply(
                [], set(request.buffers), ["the analysis process ended, and will start again at the next edit"]
            )


class Server(LanguageServer):
    def __init__(self, strict: bool | None) -> None:
        # pygls applies an incremental change to the wrong line after a form feed, so ask for whole texts.
        super().__init__("reconlint", __version__, lsp.TextDocumentSyncKind.Full)
        self.worker = Worker()
        self._strict = strict
        self._open: dict[Path, str] = {}  # each with the URI that the editor knows it by
        self._shown: dict[str, list[lsp.Diagnostic]] = {}
        self._errors: list[str] = []
        self._changes = 0
        self._rereads = False
        self._edited: Path | None = None
        self._task: asyncio.Task[None] | None = None

    def changed(self, uri: str = "", is_open: bool = True, is_typing: bool = False) -> None:
        self._rereads |= not is_typing
        self._edited = _path(uri) if is_open else None
        if path := _path(uri):
            if is_open:
                self._open[path] = uri
            else:
                self._open.pop(path, None)
        self._changes += 1
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._catch_up())

    async def _catch_up(self) -> None:
        """Reports on the edited file, then on all. Each step is dropped if the text has moved on."""
        done = 0
        while done != self._changes:
            done, edited = self._changes, self._edited
            await asyncio.sleep(TYPING_SECONDS)
            if done == self._changes and edited and len(self._open) > 1:
                reply = await self._ask([edited])
                if done == self._changes:
                    self._show(reply, {self._open[edited]})
                for _ in range(round(PAUSE_SECONDS / TYPING_SECONDS)):
                    await asyncio.sleep(TYPING_SECONDS if done == self._changes else 0)
            if done == self._changes:
                reply = await self._ask(list(self._open))
                if done == self._changes:
                    self._show(reply, None)

    async def _ask(self, paths: list[Path], fix_lines: range | None = None) -> Reply:
        buffers = {path: self.workspace.get_text_document(uri).source for path, uri in self._open.items()}
        request, self._rereads = Request(buffers, paths, self._strict, self._rereads, fix_lines), False
        return await asyncio.to_thread(self.worker.ask, request)

    def _show(self, reply: Reply, only: set[str] | None) -> None:
        for error in reply.errors:
            if error not in self._errors:
                self.window_show_message(lsp.ShowMessageParams(lsp.MessageType.Error, f"reconlint: {error}"))
        self._errors = reply.errors + (self._errors if only else [])
        found: dict[str, list[lsp.Diagnostic]] = {uri: [] for uri in (*self._shown, *self._open.values())}
        for entry in reply.entries:
            found.setdefault(self._uri(entry, entry.finding.at.region), []).append(self._diagnostic(entry))
        # An editor moves the marks along with half-typed text, and old positions would put them back.
        kept = {self._open[path] for path in reply.unfinished}
        for uri in (only or found.keys()) - kept:
            version = self.workspace.get_text_document(uri).version
            self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found[uri], version))
            self._shown[uri] = found[uri]
        self._shown = {uri: diagnostics for uri, diagnostics in self._shown.items() if diagnostics}

    async def actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        uri, start, end = params.text_document.uri, params.range.start.line, params.range.end.line
        path, changes = _path(uri), self._changes
        # Editors ask at every move of the cursor, and checking a fix takes two more analyses.
        fixable = (shown.range.start.line for shown in self._shown.get(uri, ()) if shown.code in FIXABLE)
        is_fixable = any(start <= line <= end for line in fixable)
        if not path or not is_fixable or lsp.CodeActionKind.QuickFix not in (params.context.only or ["quickfix"]):
            return []
        reply = await self._ask([path], range(start + 1, end + 2))
        if changes != self._changes or path in reply.unfinished:
            return []
        fixes = {fix: entry for entry in reply.entries if (fix := entry.finding.fix)}
        ours = (fix for fix, entry in fixes.items() if self._uri(entry, fix.edits[0].region) == uri)
        return [self._action(uri, fix, fixes[fix]) for fix in ours]

    def _action(self, uri: str, fix: Fix, entry: Entry) -> lsp.CodeAction:
        lines = re.split(r"\r\n?|\n", self.workspace.get_text_document(uri).source)
        edits = [
            lsp.TextEdit(self._range(at, lines[at.line - 1], lines[at.end_line - 1]), new) for at, new in fix.edits
        ]
        kind, change = lsp.CodeActionKind.QuickFix, lsp.WorkspaceEdit({uri: edits})
        return lsp.CodeAction(fix.title, kind, [self._diagnostic(entry)], is_preferred=True, edit=change)

    def _diagnostic(self, entry: Entry) -> lsp.Diagnostic:
        def place(step: Step) -> lsp.Location:
            return lsp.Location(self._uri(entry, step.region), self._range(first_line(step), step.text, step.text))

        finding = entry.finding
        notes = (f"\n{name}: {text}" for name, text in (("strict", finding.reason), ("help", finding.help)) if text)
        return lsp.Diagnostic(
            place(finding.at).range,
            finding.message + "".join(notes),
            lsp.DiagnosticSeverity.Error if finding.severity == "error" else lsp.DiagnosticSeverity.Warning,
            code=finding.rule,
            source="reconlint",
            related_information=[
                lsp.DiagnosticRelatedInformation(place(step), step.label) for step in finding.trace if step.label
            ],
        )

    def _range(self, region: Region, first: str, last: str) -> lsp.Range:
        """Editors count a line in UTF-16 units, or as agreed."""
        units = self.workspace.position_codec.client_num_units
        start = lsp.Position(region.line - 1, units(first[: region.column - 1]))
        return lsp.Range(start, lsp.Position(region.end_line - 1, units(last[: region.end_column - 1])))

    def _uri(self, entry: Entry, region: Region) -> str:
        return self._open.get(entry.root / region.path) or (entry.root / region.path).as_uri()


def _path(uri: str) -> Path | None:
    name = uris.to_fs_path(uri) if uri.startswith("file:") else None
    return Path(os.path.realpath(name)) if name else None


def serve(strict: bool | None) -> None:
    server = Server(strict)

    @server.feature(lsp.INITIALIZED)
    def watch(params: lsp.InitializedParams) -> None:
        workspace = server.client_capabilities.workspace
        if workspace and workspace.did_change_watched_files and workspace.did_change_watched_files.dynamic_registration:
            options = lsp.DidChangeWatchedFilesRegistrationOptions([lsp.FileSystemWatcher(WATCHED)])
            registration = lsp.Registration("sources", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            server.client_register_capability(lsp.RegistrationParams([registration]))

    for event in (lsp.TEXT_DOCUMENT_DID_OPEN, lsp.TEXT_DOCUMENT_DID_SAVE):
        server.feature(event)(lambda params: server.changed(params.text_document.uri))
    server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)(
        lambda params: server.changed(params.text_document.uri, is_typing=True)
    )
    server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)(lambda params: server.changed(params.text_document.uri, is_open=False))
    server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)(lambda params: server.changed())

    @server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]))
    async def actions(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        return await server.actions(params)

    server.feature(lsp.EXIT)(lambda params: server.worker.process.kill())  # an analysis under way would delay the exit
    server.start_io()
