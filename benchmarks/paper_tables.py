"""Measures the tables of docs/paper.md on a folder of recorded flights, and prints them or puts them in the page."""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

from ringnavd.evaluation import ABLATIONS, DEGRADATIONS

PROJECT = Path(__file__).resolve().parents[1]
PAGE = PROJECT / "docs" / "paper.md"
AS_IN_THE_PAPER = ["--no-tilt", "--no-drift-correction"]
IN_THE_PAPER = {  # turn MAE / D4s on the TartanAir challenge, and E_rev
    "pair-gru": ("0.810 / 20.6", "not 0"),
    "learned-s1": ("0.636 / 19.6", "not 0"),
    "exact-s1": ("0.641 / 19.7", "not 0"),
    "skew-s1": ("not given", "0"),
    "ringnav": ("0.589 / 17.6", "0"),
    "paper": ("0.589 / 17.6", "0"),
}


def evaluate(flights: Path, models: list[str], *options: str) -> dict:
    command = [sys.executable, "-m", "ringnavd", "eval", flights, "--json", *options, *(f"--model={m}" for m in models)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["conditions"]


def errors(scores: dict) -> str:
    return f"{scores['turn_mae_deg']:.3f} / {scores['d4s_deg']:.1f}" + ("\\*" if scores["low_coverage"] else "")


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def models_table(flights: Path) -> str:
    clean, rows = evaluate(flights, [*ABLATIONS, "paper"], *AS_IN_THE_PAPER)["clean"], []
    for model, results in clean.items():
        scores, tartanair = results["overall"], results["recordings"].get("tartanair_p000")
        probes = ["" if scores[name] is None else f"{scores[name]:.3f}" for name in ("e_rev_deg", "still_deg")]
        name = model if model == "no turn" else f"`{model}`"
        rows.append(
            [name, *IN_THE_PAPER.get(model, ("", "")), errors(tartanair) if tartanair else "", errors(scores), *probes]
        )
    header = [
        "Model",
        "Paper: TartanAir",
        "Paper: E_rev",
        "Ours: TartanAir P000",
        "Ours: all flights",
        "E_rev",
        "Still",
    ]
    return markdown(header, rows)


def degradations_table(flights: Path) -> str:
    conditions = evaluate(flights, ["paper"], "--degrade=all", *AS_IN_THE_PAPER)
    rows = [[name, errors(conditions[name]["paper"]["overall"])] for name in ("clean", *DEGRADATIONS)]
    return markdown(["Condition", "`paper`"], rows)


def main() -> None:
    tables = {"models": models_table, "degradations": degradations_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flights", type=Path)
    parser.add_argument("--only", choices=tables, help="measure one table")
    parser.add_argument("--write", action="store_true", help="replace the tables in docs/paper.md")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else tables:
        table = tables[name](arguments.flights)
        print(table, end="\n\n", flush=True)
        if arguments.write:
            page = PAGE.read_text(encoding="utf-8")
            before, marker, after = re.split(rf"(<!-- {name}: benchmarks/paper_tables.py -->\n)(?:\|.*\n)*", page)
            PAGE.write_text(f"{before}{marker}{table}\n{after}", encoding="utf-8")


if __name__ == "__main__":
    main()
