"""Rerun the case studies, or those named: python -m case_studies [NAME ...]"""

import argparse
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
NAMES = sorted(script.parent.name for script in HERE.glob("*/study.py"))

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Redraw the figures in place, and print the tables.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no case study {min(unknown)!r}. Choose from {', '.join(NAMES)}.")
    for name in names:
        for title, table in import_module(f"case_studies.{name}.study").run(HERE / name).items():
            print(f"\n{name}: {title}\n{table.to_string(float_format='{:.3g}'.format)}", flush=True)
