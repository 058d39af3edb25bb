"""Small PDF, Word, OpenDocument and Excel files."""

import io
import zipfile
from typing import NamedTuple

import xlsxwriter

_FONTS = {"plain": "Helvetica", "bold": "Helvetica-Bold", "fixed": "Courier"}
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"

PICTURE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q"


class Text(NamedTuple):
    """A line of a PDF, in points from the top left of its page."""

    text: str
    y: float
    x: float = 72
    size: float = 10
    font: str = "plain"

    def __str__(self):
        text = self.text.replace("\\", "\\\\").replace("(", r"\(").replace(")", r"\)")
        return f"BT /{self.font} {self.size} Tf {self.x} {792 - self.y} Td ({text}) Tj ET"


def pdf(*pages, outline=(), locked=False):
    """Each page is a list of `Text` or of operators. A bookmark is a title and a page's index."""
    fonts = "".join(
        f"/{name} <</Type/Font/Subtype/Type1/BaseFont/{font}/Encoding/WinAnsiEncoding>>"
        for name, font in _FONTS.items()
    )
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    first = 4 + 2 * len(pages)
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        f"<</First {first} 0 R>>" if outline else "<<>>",
    ]
    for n, page in enumerate(pages):
        drawing = "\n".join(map(str, page))
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {5 + 2 * n} 0 R"
            f"/Resources<</Font<<{fonts}>>>>>>",
            f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        ]
    for n, (title, page) in enumerate(outline, 1):
        following = f"/Next {first + n} 0 R" if n < len(outline) else ""
        objects.append(f"<</Title({title})/Dest[{4 + 2 * page} 0 R/Fit]{following}>>")
    text, offsets = "%PDF-1.4\n", []
    for number, content in enumerate(objects, 1):
        offsets.append(len(text))
        text += f"{number} 0 obj\n{content}\nendobj\n"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"
    size, table = len(objects) + 1, "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    trailer = f"trailer\n<</Size {size}/Root 1 0 R{lock * locked}>>\nstartxref\n{len(text)}\n%%EOF"
    return f"{text}xref\n0 {size}\n0000000000 65535 f \n{table}{trailer}\n".encode("cp1252")


def archive(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for name, content in files.items():
            file.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return data.getvalue()


def docx(*paragraphs, padding=0):
    """One that starts with "# " is a heading, and one that starts with "<" is given as XML."""

    def paragraph(text):
        style = '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>' * text.startswith("# ")
        return f"<w:p>{style}<w:r><w:t>{text.removeprefix('# ')}</w:t></w:r></w:p>"

    body = "".join(each if each[0] == "<" else paragraph(each) for each in paragraphs)
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    return archive(
        {
            "[Content_Types].xml": f'<Types xmlns="{_PACKAGE}/content-types">'
            f'<Override PartName="/word/document.xml" ContentType="{kind}"/></Types>',
            "_rels/.rels": f'<Relationships xmlns="{_PACKAGE}/relationships"><Relationship Id="a" '
            f'Type="{_RELATIONS}/officeDocument" Target="word/document.xml"/></Relationships>',
            "word/document.xml": f'<w:document xmlns:w="{_WORD}"><w:body>{body}{" " * padding}'
            "</w:body></w:document>",
        }
    )


def odt(heading, text):
    names = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "text")
    )
    content = (
        f"<office:document-content {' '.join(names)}><office:body><office:text>"
        f'<text:h text:outline-level="1">{heading}</text:h><text:p>{text}</text:p>'
        "</office:text></office:body></office:document-content>"
    )
    return archive({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})


def xlsx(**sheets):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return data.getvalue()
