"""`--out`: a turn's report, or else its answer with the chain of facts behind it, in Markdown."""

import os
import sys
from pathlib import Path
from typing import Any

from archetypes.cli.terminal import printable
from archetypes.errors import InputError


class OutFile:
    """It is checked first, so that no run is paid for and then lost."""

    def __init__(self, name: str) -> None:
        self._path = path = Path(name).expanduser()
        self._has_report = False
        if path.suffix.lower() in (".pdf", ".docx", ".doc"):
            raise InputError(f"--out writes Markdown; name it {path.with_suffix('.md')}")
        try:
            if not name or name.endswith(("/", os.sep)) or path.is_dir():
                raise InputError(f"--out needs a file's name, not {name!r}")
            self._check_is_no_database()
            is_new = not os.path.lexists(path)
            path.open("a").close()
            if is_new:
                path.unlink()
        except OSError as error:
            raise InputError(f"--out: cannot write {name}: {error.strerror}") from None

    def _check_is_no_database(self) -> None:
        if self._path.is_file():
            with self._path.open("rb") as file:
                if file.read(16) == b"SQLite format 3\0":
                    raise InputError(f"--out: {self._path} is a database; name another file")

    def save(self, outcome: dict[str, Any], is_later_turn: bool) -> None:
        """Later on a thread, only a finished report takes the place of a report."""
        self._check_is_no_database()  # this run may have made it
        may_hold_report = self._has_report or (outcome["report"] is not None and is_later_turn)
        is_finished = outcome["report"] and outcome["status"] != "stopped"
        if may_hold_report and not is_finished and self._path.is_file():
            name = printable(str(self._path))
            print(f"Left {name} as it was: this turn finished no report.", file=sys.stderr)
            return
        self._has_report = bool(outcome["report"])
        text = outcome["report"] or "\n\n".join([outcome["answer"], *_chain_of(outcome)])
        self._path.write_text(text.rstrip("\n") + "\n", encoding="utf-8", errors="replace")
        print(f"Saved to {printable(str(self._path))}", file=sys.stderr)


def _chain_of(outcome: dict[str, Any]) -> list[str]:
    """A heading for each link, since Markdown would number a list anew."""
    from archetypes.parts.evidence.markdown import as_text
    from archetypes.parts.evidence.results import call_text

    status = ": ".join(filter(None, [outcome["status"], outcome["reason"]]))
    blocks = ["## Chain of facts", f"The turn ended {as_text(status)}."] if outcome["chain"] else []
    for link in outcome["chain"] or ():
        answer, call = link["answer"], link["call"] and call_text(link["call"])
        fields = {
            "Answer": "; ".join(answer) if isinstance(answer, list) else answer,
            "Support": ": ".join(filter(None, [link["support"], link["why"]])),
            "Passage": link["passage"],
            "Source": link["source"] != call and link["source"],
            "Call": call,
            "Formula": link["formula"],
            "From facts": ", ".join(map(str, link["derived_from"])),
        }
        blocks.append(f"### {link['id']}. {as_text(link['question'])}")
        blocks.append("\n".join(f"- {name}: {as_text(v)}" for name, v in fields.items() if v))
    return blocks
