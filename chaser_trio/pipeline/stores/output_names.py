"""The starts and ends of names that tell which kind of output is meant."""

BUCKET_SCHEMES = ("s3://", "gs://", "az://")
JSON_LINES = (".jsonl", ".ndjson", ".jl")
SQLITE = (".db", ".sqlite", ".sqlite3")
WARC = (".warc", ".warc.gz")
