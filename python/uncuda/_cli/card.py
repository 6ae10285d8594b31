"""Compare or validate the cards that `doctor --write-card` saves."""

from __future__ import annotations

import argparse
import json

from uncuda._base import marks
from uncuda.exceptions import ValidationError


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    compare = actions.add_parser("compare", help="show where two cards differ")
    compare.add_argument("left")
    compare.add_argument("right")
    validate = actions.add_parser("validate", help="check a card; exit with 1 if it is invalid")
    validate.add_argument("card")
    for action in (compare, validate):
        action.add_argument("--json", action="store_true", help="print JSON alone")


def _compare(arguments: argparse.Namespace) -> int:
    from uncuda._doctor import api, printing

    result = api.compare_vramcards(*map(api.load_sound_card, (arguments.left, arguments.right)))
    keys = ("section", "field", "left", "right", "delta")
    rows = [[row[key] for key in keys] for row in result["rows"] if row["changed"]]
    summary = f"{result['changed_rows']} of {result['total_rows']} fields differ"
    lines = [*printing.table([keys, *rows] if rows else []), summary]
    print(json.dumps(result, indent=2) if arguments.json else "\n".join(lines))
    return 0


def _validate(arguments: argparse.Namespace) -> int:
    from uncuda._doctor import api, printing

    try:
        result = api.validate_vramcard(api.load_vramcard(arguments.card))
    except ValidationError as error:
        issue = {"level": "error", "field": "", "message": str(error)}
        result = {"schema": None, "valid": False, "issues": [issue]}
    lines = [
        " ".join(filter(None, (marks.BY_LEVEL[issue["level"]], issue["field"], issue["message"])))
        for issue in result["issues"]
    ]
    lines.append(f"{arguments.card} is {'valid' if result['valid'] else 'not valid'}")
    print(json.dumps(result, indent=2) if arguments.json else "\n".join(map(printing.plain, lines)))
    return 0 if result["valid"] else 1


def execute(arguments: argparse.Namespace) -> int:
    return _compare(arguments) if arguments.action == "compare" else _validate(arguments)
