"""`reconlint server`, over stdio with pygls' own client."""

import asyncio
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from scratch import (
    BROKEN_HELPER,
    CALLER,
    CHECKOUT,
    COMMAND,
    GO_BUG,
    GO_FIXED,
    GO_LINE,
    GO_PATH,
    GO_RETURN,
    HELPER,
    HELPER_PATH,
    PYTHON_BUG,
    PYTHON_PATH,
    RULE,
    cli,
)


class Editor:
    def __init__(self):
        self.client = LanguageClient("test", "1")
        self.published, self.messages, self.versions = [], [], {}
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.append(params))
        self.client.feature(lsp.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append(params.message))

    def type(self, path, text):
        version = self.versions[path] = self.versions.get(path, 0) + 1
        if version == 1:
            item = lsp.TextDocumentItem(uri(path), "any", version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        else:
            document = lsp.VersionedTextDocumentIdentifier(version, uri(path))
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))
        self.published.clear()

    async def shown(self, path):
        """The next diagnostics of that file."""
        while not (found := [params for params in self.published if params.uri == uri(path)]):
            await asyncio.sleep(0.01)
        self.published.remove(found[0])
        return list(found[0].diagnostics)

    async def rules(self, path):
        return [diagnostic.code for diagnostic in await self.shown(path)]

    async def actions(self, path, place):
        params = lsp.CodeActionParams(lsp.TextDocumentIdentifier(uri(path)), place, lsp.CodeActionContext([]))
        return await self.client.text_document_code_action_async(params)


def uri(path):
    return Path(path).absolute().as_uri()


def with_editor(test):
    async def session(project):
        editor = Editor()
        await editor.client.start_io(*COMMAND, "server", "--stdio")
        await editor.client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities(), root_uri=uri(".")))
        editor.client.initialized(lsp.InitializedParams())
        try:
            await asyncio.wait_for(test(project, editor), 120)
        finally:
            await editor.client.shutdown_async(None)
            editor.client.exit(None)
            await editor.client.stop()

    def run(project):
        asyncio.run(session(project))

    return run


@with_editor
async def test_an_unsaved_buffer_gets_a_trace_and_a_fix(project, editor):
    def wide(text):
        return (
            text.replace(GO_RETURN, f"/*😀*/{GO_RETURN}")
            .replace("req.Name)", "req.Name) // \f😀")
            .replace("\n", "\r\n")
        )

    file = project.write(GO_PATH, GO_FIXED)
    project.write("pickle.py", "raise SystemExit('imported')")
    editor.type(GO_PATH, GO_FIXED)
    assert await editor.shown(GO_PATH) == []
    editor.type(GO_PATH, wide(GO_BUG))
    (diagnostic,) = await editor.shown(GO_PATH)
    assert (diagnostic.code, diagnostic.source, diagnostic.severity) == (RULE, "reconlint", 1)
    assert diagnostic.range.start == lsp.Position(GO_LINE - 1, 8)
    assert {19, 20} <= {related.location.range.start.line for related in diagnostic.related_information}

    assert not await editor.actions(GO_PATH, lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0)))
    (action,) = await editor.actions(GO_PATH, diagnostic.range)
    (edit,) = action.edit.changes[uri(GO_PATH)]
    lines = [line.encode("utf-16-le") for line in wide(GO_BUG).split("\n")]
    line, at = lines[edit.range.start.line], edit.range.start.character * 2
    lines[edit.range.start.line] = line[:at] + edit.new_text.encode("utf-16-le") + line[at:]
    assert "\n".join(line.decode("utf-16-le") for line in lines) == wide(GO_FIXED)
    assert file.read_text() == GO_FIXED


@with_editor
async def test_callers_follow_a_helper_whether_or_not_they_are_open(project, editor):
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, HELPER)
    editor.type(HELPER_PATH, BROKEN_HELPER)
    assert await editor.rules(GO_PATH) == ["notfound-as-error"]
    editor.type(HELPER_PATH, HELPER)
    assert await editor.rules(GO_PATH) == []
    editor.type(GO_PATH, CALLER)
    editor.type(HELPER_PATH, BROKEN_HELPER)
    while await editor.rules(GO_PATH) != ["notfound-as-error"]:
        pass
    editor.published.clear()
    editor.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(uri(HELPER_PATH))))
    assert await editor.rules(GO_PATH) == []


@with_editor
async def test_a_change_on_disk_shows_at_the_next_edit(project, editor):
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, HELPER)
    editor.type(GO_PATH, CALLER)
    assert await editor.rules(GO_PATH) == []
    project.write(HELPER_PATH, BROKEN_HELPER)
    editor.type(GO_PATH, f"{CALLER}\n")
    assert await editor.rules(GO_PATH) == ["notfound-as-error"]


@with_editor
async def test_half_typed_code_changes_nothing(project, editor):
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, HELPER)
    editor.type(PYTHON_PATH, PYTHON_BUG)  # not on disk at all
    assert await editor.rules(PYTHON_PATH) == [RULE]
    editor.type(GO_PATH, CALLER)
    editor.type(PYTHON_PATH, PYTHON_BUG + "    if name ==")
    editor.type(HELPER_PATH, HELPER.replace("return nil\n\t}", "return fmt.Errorf("))
    assert await editor.rules(GO_PATH) == []
    assert editor.published == []
    editor.type(PYTHON_PATH, PYTHON_BUG.replace("pass", "return"))
    assert await editor.rules(PYTHON_PATH) == []


@with_editor
async def test_settings_and_files_that_check_leaves_out(project, editor):
    project.write(".gitignore", "build/")
    project.write("internal/.reconlint.toml", "strct = true")
    for path in ("build/widget.go", "vendor/example.com/kit/widget.go", "widget_test.go"):
        editor.type(path, GO_BUG)
        assert await editor.rules(path) == []
    editor.type(GO_PATH, GO_BUG)
    assert await editor.rules(GO_PATH) == []
    project.write(GO_PATH, GO_BUG)
    project.write("internal/.reconlint.toml", 'severities.notfound = "warning"')
    editor.client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams([]))
    while not (shown := await editor.shown(GO_PATH)):
        pass
    assert [diagnostic.severity for diagnostic in shown] == [2]
    (message,) = editor.messages
    assert "did you mean `strict`?" in message


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    result = cli("server")
    assert (result.exit_code, "reconlint[lsp]" in result.stderr) == (2, True)


@pytest.mark.skipif(not shutil.which("nvim"), reason="Neovim is not installed")
def test_the_neovim_recipe(project, tmp_path, monkeypatch):
    recipe = re.search("```lua\n(.*?)```", (CHECKOUT / "docs/editors.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    steps = f"""
        vim.cmd.edit('{GO_PATH}')
        assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end))
        vim.api.nvim_win_set_cursor(0, {{ {GO_LINE}, 2 }})
        vim.lsp.buf.code_action({{ apply = true }})
        assert(vim.wait(60000, function() return #vim.diagnostic.get(0) == 0 end))
        vim.cmd.write()
    """
    file = project.write(GO_PATH, GO_BUG)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (tmp_path / "init.lua").write_text(recipe + steps)
    subprocess.run(["nvim", "--clean", "--headless", "-l", tmp_path / "init.lua"], check=True)
    assert file.read_text() == GO_FIXED
