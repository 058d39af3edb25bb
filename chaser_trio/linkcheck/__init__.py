"""Link checking, behind `chaser check`.

A `LinkChecker` crawls the site and yields a `CheckedUrl` for each URL. A `LinkTable` stores those,
and finds the broken links among them. A `Report` puts them into lines and outputs.

    with LinkTable() as table:
        await Engine(pipeline=[table]).run(LinkChecker("http://127.0.0.1:8765/"))
        print(*Report(table).lines(), sep="\\n")
"""
