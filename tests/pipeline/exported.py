"""Reads an export back with the libraries that its users would use."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

NAMES = ["o.parquet", "o.xlsx", "o.json", "o.tsv", "o.jsonl.gz", "o.csv.zst"]


def read_export(path):
    path = Path(path)
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        sheets = [list(sheet.values) for sheet in openpyxl.load_workbook(path)]
        return [dict(zip(rows[0], row, strict=True)) for rows in sheets for row in rows[1:]]
    with pa.input_stream(path) as stream:  # which decompresses by the name
        text = stream.read().decode()
    if ".jsonl" in path.suffixes:
        return [json.loads(line) for line in text.splitlines()]
    if path.suffix == ".json":
        return json.loads(text)
    delimiter = "\t" if ".tsv" in path.suffixes else ","
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))


def column(path, name="url"):
    return sorted(row[name] for row in read_export(path))
