"""The manual names all that exists and nothing that is gone, and its links and command lines hold."""

import inspect
import re
from typing import get_args

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

import listenpost
from listenpost_edge.agent import metrics as agent_metrics
from listenpost_proto import topics
from listenpost_proto.heartbeat import Health
from listenpost_proto.wire import MESSAGE_KINDS
from listenpost_server import metrics as server_metrics
from listenpost_server.operations import health as server_health
from listenpost_server.settings import Settings
from listenpost_server.study import Study
from tests.manual.pages import (
    COMMAND,
    DOCS,
    PAGES,
    ROOT,
    blocks,
    commands,
    inline,
    shell_lines,
    spans,
    table,
    tokens,
)
from tests.peers import HEARTBEAT
from tests.server.fleet import beat

REFERENCE = DOCS / "reference.md"
OPTION = r"(?<![\w-])--[a-z][a-z-]*"
# What a synopsis writes in place of one.
NUMBERS = {"N", "SECONDS", "HZ", "MB"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def options_of(command):
    shown = [one for one in command.params if not getattr(one, "hidden", False)]
    return {name for one in shown for name in one.opts if name.startswith("--")}


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for token in inline(page):
        address = token.attrs.get("href") or token.attrs.get("src")
        if address and "://" not in address:
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def command_lines(page):
    """What follows `listenpost` in its shell blocks. Parts in brackets count as given."""
    for language, text in blocks(page):
        lines = text if language == "sh" else "\n".join(re.findall(r"^\$ (.*)", text, re.MULTILINE))
        ours = [line for line in lines.replace("\\\n", " ").splitlines() if "listenpost " in line]
        for words in shell_lines("\n".join(re.sub(r"[][]", "", line) for line in ours)):
            yield from after_our_name(["1" if word in NUMBERS else word for word in words])


def after_our_name(words):
    """Of each command in a line that runs `listenpost`, and does not just name its user or folder."""
    while words:
        end = next((at for at, word in enumerate(words) if word in ("&&", "|", ";", ">")), len(words))
        command, words = words[:end], words[end + 1 :]
        while command and (command[0] == "sudo" or "=" in command[0]):
            command = command[1:]
        if command and re.search(r"(^|/)listenpost$", command[0]):
            yield command[1:]


def parse(words):
    """With the real parser, but without running anything."""
    command = COMMAND
    while hasattr(command, "commands") and words[0] not in ("--help", "--version"):
        command, words = command.commands[words[0]], words[1:]
    if not {"--help", "--version"} & set(words):
        context = command.make_context("listenpost", list(words))
        if command.name == "install":
            parse(["edge", "run", *context.args])


@each_page
def test_links_lead_to_files_and_headings_that_exist(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page_and_every_picture_is_shown():
    assert {*DOCS.glob("*.md")} - {path for path, _ in links(ROOT / "README.md")} == set()
    assert {*DOCS.glob("images/*")} - {path for page in PAGES for path, _ in links(page)} == set()


@each_page
def test_command_lines_parse_and_python_compiles(page):
    for words in command_lines(page):
        print(*words)
        parse(words)
    for language, text in blocks(page):
        if language == "python":
            compile(text, page.name, "exec")
            assert set(re.findall(r"\blistenpost\.(\w+)", text)) <= set(listenpost.__all__)


@pytest.mark.parametrize(
    "line",
    [
        "listenpost scna cards",
        "listenpost scan cards -o out",
        "A=1 listenpost serve --prot 80",
        "cd x && sudo listenpost edge install --microphone moth",
        "listenpost export everything -o out",
    ],
)
def test_a_wrong_command_line_would_be_noticed(line):
    (words,) = after_our_name(line.split())
    with pytest.raises(Exception, match=r"scna|model|--prot|--microphone|everything"):
        parse(words)


def test_every_command_is_listed_and_its_options_are_on_the_page_that_it_links():
    pages = {
        name: DOCS / (re.search(r"\]\(([^#)]*)", link)[1] or REFERENCE.name)
        for names, _, link in table(REFERENCE, "Command")
        for name in quoted(names)
    }
    assert pages.keys() == commands().keys()
    lacking = [
        f"{name} {option} in {pages[name].name}"
        for name, command in commands().items()
        for option in options_of(command) - {"--output"}
        if option not in re.findall(OPTION, pages[name].read_text(encoding="utf-8"))
    ]
    assert lacking == []


@each_page
def test_no_command_or_option_is_named_that_is_gone(page):
    """In running text. An option that stands alone may be any command's, or a benchmark's."""
    known = commands()
    benchmarks = " ".join(path.read_text(encoding="utf-8") for path in ROOT.glob("benchmarks/**/*.py"))
    anyones = {"--help", *re.findall(OPTION, benchmarks)}.union(*map(options_of, [COMMAND, *known.values()]))
    gone = []
    for span in spans(page):
        text = re.sub(r"^(sudo )?listenpost (COMMAND )?", "", span)
        name = next((name for name in known if f"{text} ".startswith(f"{name} ")), None)
        if name:
            takes = options_of(known[name]) | (
                options_of(known["edge run"]) if name == "edge install" else set()
            )
            gone += [span for option in re.findall(OPTION, text) if option not in takes | {"--help"}]
        elif text.startswith("--"):
            gone += [span for option in re.findall(OPTION, text) if option not in anyones]
        elif text != span and text not in COMMAND.commands:
            gone.append(span)
    assert gone == []


def test_every_public_function_is_listed_with_its_parameters():
    listed = {}
    for call, keywords, _ in table(REFERENCE, "Function"):
        name, *positional = re.findall(r"\w+", call)
        listed[name] = positional + quoted(keywords)
    functions = set(listenpost.__all__) - {"ListenpostError"}
    assert listed == {
        name: list(inspect.signature(getattr(listenpost, name)).parameters) for name in functions
    }


def test_every_topic_and_message_is_listed():
    page = DOCS / "protocol.md"
    real = {topics.up("DEVICE", kind) for kind in get_args(topics.UpKind)}
    real |= {topics.down("DEVICE", kind) for kind in get_args(topics.DownKind)}
    assert {span for span in spans(page) if re.fullmatch(r"v\d+/\w+/DEVICE/\w+", span)} == real
    assert {name for names, _ in table(page, "Message") for name in quoted(names)} == MESSAGE_KINDS.keys()


def test_every_metric_is_listed(tmp_path, monkeypatch):
    health = {name: 1 for name, field in Health.model_fields.items() if field.description}
    study = Study.prepared(Settings(data=tmp_path))
    beat(study, "ridge", health=health)
    text = server_metrics.exposition(study, server_health.Health(study, lambda: True))
    study.engine.dispose()
    heartbeat = HEARTBEAT.model_copy(update={"health": Health(**health)})
    monkeypatch.setattr(agent_metrics.VITALS, "heartbeat", lambda: heartbeat)
    text += generate_latest(agent_metrics.REGISTRY)
    real = {
        family.name + "_total" * (family.type == "counter")
        for family in text_string_to_metric_families(text.decode())
        if family.name.startswith("listenpost_") and not family.name.endswith("_created")
    }

    page, listed = DOCS / "reference-metrics.md", set()
    for heading in re.findall(r"^\| (`listenpost_.*?) \|", page.read_text(encoding="utf-8"), re.MULTILINE):
        names = [name.partition("{")[0] for cell, _ in table(page, heading) for name in quoted(cell)]
        listed |= {prefix.rstrip("…") + name for prefix in quoted(heading) for name in names}
    assert listed == real


def test_what_the_tutorial_says_to_press_is_on_a_page():
    web = ROOT / "server" / "listenpost_server" / "web"
    shown = " ".join(path.read_text(encoding="utf-8") for path in [*web.rglob("*.html"), web / "common.py"])
    text = " ".join((DOCS / "tutorial.md").read_text(encoding="utf-8").split())
    # A page fills in the numbers; bold that ends in a comma only begins a paragraph.
    names = [re.sub(r"( with detector)? \d+$", "", name) for name in re.findall(r"\*\*(.+?)\*\*", text)]
    assert len(names) > 20
    assert [name for name in names if name not in shown and not name.endswith(",")] == []
