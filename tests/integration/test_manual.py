"""The manual pages and the shells' completion, against --help, groff, bash and zsh."""

import os
import pty
import re
import select
import subprocess

import pytest
from support import BUILD, TIMEOUT_SECONDS, TOP, environment, require, run, tracereader

PROMPT = "ready> "

# In both shells, Ctrl-X Ctrl-A then puts all the matches on the line.
INSERT_ALL = "\x18\x01"
BASH_SETUP = """
    bind '"\\C-x\\C-a": insert-completions'
    source {completion}/tracereader
"""
SETUPS = {
    "bash": BASH_SETUP,
    "bash-completion": "source /usr/share/bash-completion/bash_completion" + BASH_SETUP,
    "zsh": """
        fpath=({completion} $fpath)
        autoload -U compinit && compinit -u -D
        zle -C all-matches complete-word _generic
        zstyle ':completion:all-matches:*' completer _all_matches _complete
        zstyle ':completion:all-matches:*' insert true
        bindkey -e '^X^A' all-matches
    """,
}


def section(text, title):
    """The terms under a heading of --help."""
    body = text.split(f"\n{title}:\n")[1].split("\n\n")[0]
    return set(re.findall(r"^  ([\w-]+)", body, re.MULTILINE))


def options_in(text):
    rows = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)(?: [A-Z0-9]|  |$)", text, re.MULTILINE)
    return {name for row in rows for name in row if name}


@pytest.fixture(scope="module")
def helps():
    """The --help of each command, and the overview under ""."""
    overview = tracereader("--help").stdout
    commands = section(overview, "Commands")
    assert "stats" in commands
    return {"": overview} | {name: tracereader(name, "--help").stdout for name in commands}


def formatted(page):
    """A page's text, in one line. groff must have nothing to say about it."""
    require("groff")
    result = run("groff", "-kt", "-man", "-ww", "-Tutf8", "-P-cbou", BUILD / "man" / page)
    assert result.stderr == ""
    return " ".join(result.stdout.split())


def test_a_command_s_page_says_all_that_its_help_does(helps):
    for command, text in helps.items():
        page = formatted(f"man1/tracereader{'-' if command else ''}{command}.1")
        lines = text.removeprefix("Usage:").splitlines()
        for line in lines if command else lines[:-1]:
            words = " ".join(line.split())
            assert words in page or words.removesuffix(":").upper() in page


def test_the_settings_page_has_each_variable_that_the_library_reads():
    variables = re.findall(r'"(LIBTRACE_[A-Z]+)', (TOP / "preload/state/settings.c").read_text())
    page = formatted("man7/libtrace.7")
    assert re.search(r"LIBTRACE_MODE\W+full", page)
    assert len(variables) > 9 and all(name in page for name in variables)


@pytest.mark.parametrize(
    ("header", "call"), [("events", "libtrace_instant(e)"), ("cursor", "libtrace_cursor_on_span")]
)
def test_each_header_has_a_page_without_markdown(header, call):
    page = formatted(f"man3/libtrace_{header}.3")
    assert f"SYNOPSIS #include <libtrace/{header}.h>" in page
    assert call in page
    assert not re.search(r"`|\]\(|\| ---|##", page)


class Shell:
    """An interactive shell, in which `tracereader` only prints its arguments."""

    def __init__(self, name, folder):
        setup = SETUPS[name].format(completion=BUILD / "completion")
        setup += f"tracereader() {{ printf '<%s>' \"$@\"; }}\nPS1='{PROMPT}'\n"
        (folder / ".zshrc").write_text(setup)
        command = ["zsh", "-d"] if name == "zsh" else ["bash", "--rcfile", ".zshrc"]
        env = environment({"HOME": folder, "ZDOTDIR": None, "INPUTRC": os.devnull, "TERM": "dumb"})
        self.terminal, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(["setsid", "-c", *command], cwd=folder, env=env, **streams)
        os.close(theirs)
        self.read_until(PROMPT)

    def read_until(self, pattern):
        text = ""
        while not re.search(pattern, text, re.DOTALL):
            assert select.select([self.terminal], [], [], TIMEOUT_SECONDS)[0], text
            text += os.read(self.terminal, 65536).decode(errors="replace")
        return text

    def arguments_after(self, keys):
        os.write(self.terminal, f"tracereader {keys}; echo E''ND\n".encode())
        output = self.read_until(f"END.*{PROMPT}").split("END")[0]
        return re.findall(r"<([^<>]*)>", output.split("\n")[-1])

    def matches(self, typed):
        return set(self.arguments_after(typed + INSERT_ALL)[typed.count(" ") :])

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(scope="module", params=SETUPS)
def shell(request, tmp_path_factory):
    require(request.param.split("-")[0])
    if request.param == "bash-completion" and not os.path.exists(SETUPS[request.param].split()[1]):
        pytest.skip("bash-completion is not installed")
    folder = tmp_path_factory.mktemp("shell")
    (folder / "old run.trace").touch()
    (folder / "rings").mkdir()
    (folder / "rings.txt").touch()
    shell = Shell(request.param, folder)
    yield shell
    shell.close()


def test_completion_offers_what_help_lists(shell, helps):
    assert shell.matches("") == shell.matches("help ") == set(helps) - {""}
    for command, text in helps.items():
        # zsh has a command named "-", which `record` could run.
        offered = shell.matches(f"{command} -".lstrip()) - {"-"}
        assert offered == options_in(text) | {"-h", "--help"}
    assert shell.matches("diff --by ") == section(helps["report"], "Metrics")
    formats = section(helps["export"], "Formats")
    assert shell.matches("export -o out --format ") == formats
    modes = {"full", "heap", "events", "sampled", "counters", "paused"}
    assert shell.matches("control -p 1 ") == shell.matches("record --mode ") == modes


def test_tab_completes_each_kind_of_word(shell):
    for typed, completed in [
        ("report --by lea", "leaks"),
        ("dump --time=wa", "--time=wall"),
        ("dump --time=wall --sta", "--stacks"),
        ("stats --json ol", "old run.trace"),
        ("save -o ol", "old run.trace"),
        ("stats --min-size ol", "ol"),
        ("clean ri", "rings"),
        ("stats -- sha256su", "sha256sum"),
        ("record --mode full sha256su", "sha256sum"),
        ("record cat ol", "old run.trace"),
        ("record cat --durat", "--durat"),
        ("stats -- cat --jso", "--jso"),
    ]:
        assert shell.arguments_after(typed + "\t")[-1].rstrip("/") == completed, typed
