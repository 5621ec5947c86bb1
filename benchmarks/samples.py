"""Builds the samples of public data sets on which the published figures were measured.

    python -m benchmarks.samples DATA [--from FOLDER]

samples.json has each file's source, licence and rows' ids. Each source is downloaded at a fixed
commit, or read from FOLDER, where it has its sample's name. The data stays under its own licence.
"""

import argparse
import csv
import io
import json
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from archetypes.errors import InputError
from benchmarks.command_line import run_plainly

SAMPLES = Path(__file__).with_suffix(".json")
Row = dict[str, Any]


def id_of(row: Row) -> str:
    """A row that has no id is known by a digest of its cells."""
    return row.get("_id") or row.get("id") or sha256(json.dumps(row).encode()).hexdigest()[:10]


def rows_in(text: str, form: str) -> list[Row]:
    if form == "csv":
        return list(csv.DictReader(io.StringIO(text, newline="")))
    if text.lstrip().startswith("["):
        return json.loads(text)
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def written(rows: list[Row], form: str) -> str:
    if form == "array":
        return json.dumps(rows, ensure_ascii=False)
    if form == "lines":
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    table = csv.DictWriter(text := io.StringIO(), rows[0], lineterminator="\n")
    table.writeheader()
    table.writerows(rows)
    return text.getvalue()


def sample_of(data: bytes, sample: dict[str, Any], source: str) -> bytes:
    if "ids" not in sample:
        return data
    try:
        found = {id_of(row): row for row in rows_in(data.decode("utf-8-sig"), sample["form"])}
    except (ValueError, AttributeError, csv.Error) as error:
        raise InputError(f"cannot read the rows of {source}: {error}") from None
    ids, unwanted = sample["ids"].split(), sample.get("without", ())
    if missing := [each for each in ids if each not in found]:
        raise InputError(f"{source} lacks {len(missing)} of the rows, such as {missing[0]}")
    rows = [{key: v for key, v in found[each].items() if key not in unwanted} for each in ids]
    return written(rows, sample["form"]).encode()


def fetch(url: str) -> bytes:
    try:
        with urlopen(url, timeout=60) as reply:
            return reply.read()
    except OSError as error:
        raise InputError(f"cannot download {url}: {error}") from None


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, metavar="DATA")
    parser.add_argument("--from", dest="folder", type=Path, help="files that you already have")
    args = parser.parse_args(argv)
    if args.folder and args.folder.resolve() == args.out.resolve():
        parser.error("the samples would replace their sources; give another folder as DATA")

    for name, sample in json.loads(SAMPLES.read_bytes()).items():
        source = args.folder / name if args.folder else sample["url"]
        data = sample_of(source.read_bytes() if args.folder else fetch(source), sample, source)
        (args.out / name).parent.mkdir(parents=True, exist_ok=True)
        (args.out / name).write_bytes(data)
        print(f"{args.out / name}: {sample['credit']}")


if __name__ == "__main__":
    run_plainly("samples", main)
